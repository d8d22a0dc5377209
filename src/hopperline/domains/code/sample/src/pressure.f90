! The barometer, in tenths of a hectopascal.
module station_pressure
  implicit none
contains

  pure function at_sea_level(station, metres) result(reduced)
    integer, intent(in) :: station, metres
    integer :: reduced
    reduced = station + metres * 12 / 10
    reduced = min(reduced, 10850)
  end function at_sea_level

  pure function tendency(earlier, later) result(code)
    integer, intent(in) :: earlier, later
    integer :: code, change
    change = later - earlier
    code = 4
    if (change >= 5) code = 2
    if (change <= -5) code = 7
    if (abs(change) > 60) code = code + 1
  end function tendency

  pure function coded_pressure(reading) result(group)
    integer, intent(in) :: reading
    integer :: group
    group = reading
    if (reading >= 10000) group = reading - 10000
    group = group + 40000
  end function coded_pressure

end module station_pressure
