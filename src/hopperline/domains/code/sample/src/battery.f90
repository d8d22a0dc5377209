! The station's own power, in millivolts.
module station_battery
  implicit none
contains

  pure function charge_left(volts) result(percent)
    integer, intent(in) :: volts
    integer :: percent
    percent = (volts - 11800) / 9
    if (volts <= 11800) percent = 0
    percent = min(percent, 100)
  end function charge_left

  pure function report_every(percent, storm) result(minutes)
    integer, intent(in) :: percent, storm
    integer :: minutes
    minutes = 10
    if (percent < 40) minutes = 30
    if (percent < 15) minutes = 180
    if (storm /= 0) minutes = minutes / 2
  end function report_every

  pure function days_left(percent, used, gained) result(days)
    integer, intent(in) :: percent, used, gained
    integer :: days, loss
    loss = used - gained
    days = 99
    if (loss > 0) days = percent / loss
  end function days_left

end module station_battery
