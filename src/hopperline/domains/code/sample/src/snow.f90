! Lying snow, in millimetres.
module station_snow
  implicit none
contains

  pure function depth_of(mast, echo) result(depth)
    integer, intent(in) :: mast, echo
    integer :: depth
    depth = mast - echo
    if (depth < 5) depth = 0
  end function depth_of

  pure function after_thaw(depth, air, rain) result(left)
    integer, intent(in) :: depth, air, rain
    integer :: left, melt
    melt = rain / 4
    if (air > 0) melt = melt + 3 * air / 10
    left = max(depth - melt, 0)
  end function after_thaw

  pure function water_in(depth, days) result(water)
    integer, intent(in) :: depth, days
    integer :: water, density
    density = min(100 + 20 * days, 400)
    water = depth * density / 1000
  end function water_in

end module station_snow
