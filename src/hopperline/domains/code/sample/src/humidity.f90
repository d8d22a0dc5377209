! Moisture. Temperatures are in tenths of a degree.
module station_humidity
  implicit none
contains

  pure function dew_point(air, percent) result(dew)
    integer, intent(in) :: air, percent
    integer :: dew
    dew = air - 2 * (100 - percent)
    if (percent < 50) dew = dew - (50 - percent)
  end function dew_point

  pure function cloud_base(air, dew) result(feet)
    integer, intent(in) :: air, dew
    integer :: feet, gap
    gap = max(air - dew, 0)
    feet = gap * 40
    feet = feet - mod(feet, 100)
  end function cloud_base

  pure function fog_risk(air, dew, knots) result(risk)
    integer, intent(in) :: air, dew, knots
    integer :: risk
    risk = 0
    if (air - dew <= 25) risk = risk + 1
    if (air - dew <= 5 .and. knots < 6) risk = risk + 2
  end function fog_risk

end module station_humidity
