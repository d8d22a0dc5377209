! Wind, in knots and degrees from north.
module station_wind
  implicit none
contains

  pure function compass_point(bearing) result(point)
    integer, intent(in) :: bearing
    integer :: point
    ! 0 is north, and 7 north-west.
    point = (2 * bearing + 45) / 90
    if (point > 7) point = 0
  end function compass_point

  pure function veer(from, to) result(turn)
    integer, intent(in) :: from, to
    integer :: turn
    turn = to - from
    if (turn > 180) turn = turn - 360
    if (turn <= -180) turn = turn + 360
  end function veer

  pure function gust_of(speeds) result(gust)
    integer, intent(in) :: speeds(:)
    integer :: gust, mean
    ! A peak is reported only if it is well above the mean.
    mean = sum(speeds) / size(speeds)
    gust = maxval(speeds)
    if (gust - mean < 10) gust = 0
  end function gust_of

end module station_wind
