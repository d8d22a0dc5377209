! A day's figures.
module station_summary
  implicit none
contains

  pure function rounded_mean(values) result(mean)
    integer, intent(in) :: values(:)
    integer :: mean, total, n
    n = size(values)
    total = sum(values)
    mean = (2 * total + n) / (2 * n)
  end function rounded_mean

  pure function hour_of_peak(values) result(hour)
    integer, intent(in) :: values(:)
    integer :: hour, i
    hour = 1
    do i = 2, size(values)
      if (values(i) > values(hour)) hour = i
    end do
    hour = hour - 1
  end function hour_of_peak

  pure function hours_above(values, limit) result(hours)
    integer, intent(in) :: values(:), limit
    integer :: hours, i
    hours = 0
    do i = 1, size(values)
      if (values(i) > limit) hours = hours + 1
    end do
  end function hours_above

end module station_summary
