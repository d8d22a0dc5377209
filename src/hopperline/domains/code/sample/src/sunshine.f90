! The sunshine recorder.
module station_sunshine
  implicit none
contains

  pure function sunny_minutes(watts) result(minutes)
    integer, intent(in) :: watts(:)
    integer :: minutes, i
    ! A reading stands for ten minutes.
    minutes = 0
    do i = 1, size(watts)
      if (watts(i) >= 120) minutes = minutes + 10
    end do
  end function sunny_minutes

  pure function percent_of_day(minutes, sunrise, sunset) result(percent)
    integer, intent(in) :: minutes, sunrise, sunset
    integer :: percent, daylight
    daylight = sunset - sunrise
    percent = 0
    if (daylight > 0) percent = min(100, 100 * minutes / daylight)
  end function percent_of_day

  pure function uv_band(index) result(band)
    integer, intent(in) :: index
    integer :: band
    band = 1
    if (index >= 3) band = 2
    if (index >= 6) band = 3
    if (index > 7) band = 4
  end function uv_band

end module station_sunshine
