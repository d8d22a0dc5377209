! Checks on raw readings. A flag of 0 is good.
module station_quality
  implicit none
contains

  pure function range_flag(reading, low, high) result(flag)
    integer, intent(in) :: reading, low, high
    integer :: flag
    flag = 0
    if (reading < low .or. reading > high) flag = 1
    if (reading == -999) flag = 9
  end function range_flag

  pure function count_spikes(readings, step) result(spikes)
    integer, intent(in) :: readings(:), step
    integer :: spikes, i, rise, fall
    spikes = 0
    do i = 2, size(readings) - 1
      rise = readings(i) - readings(i - 1)
      fall = readings(i) - readings(i + 1)
      if (rise > step .and. fall > step) spikes = spikes + 1
    end do
  end function count_spikes

  pure function stuck_for(readings) result(repeats)
    integer, intent(in) :: readings(:)
    integer :: repeats, last
    last = size(readings)
    repeats = 1
    do while (repeats < last)
      if (readings(last - repeats) /= readings(last)) exit
      repeats = repeats + 1
    end do
  end function stuck_for

end module station_quality
