! The tipping bucket, in tenths of a millimetre.
module station_rainfall
  implicit none
contains

  pure function tips_since(before, now) result(tips)
    integer, intent(in) :: before, now
    integer :: tips
    ! The counter has twelve bits.
    tips = now - before
    if (now < before) tips = tips + 4096
  end function tips_since

  pure function rain_total(tips) result(total)
    integer, intent(in) :: tips(:)
    integer :: total, i
    total = 0
    do i = 1, size(tips)
      if (tips(i) > 0) total = total + 2 * tips(i)
    end do
  end function rain_total

  pure function longest_dry_spell(rain) result(longest)
    integer, intent(in) :: rain(:)
    integer :: longest, day, spell
    longest = 0
    spell = 0
    do day = 1, size(rain)
      spell = spell + 1
      if (rain(day) >= 2) spell = 0
      longest = max(longest, spell)
    end do
  end function longest_dry_spell

end module station_rainfall
