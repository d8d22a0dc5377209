! Dates of observations.
module station_calendar
  implicit none
contains

  pure function days_in_month(year, month) result(days)
    integer, intent(in) :: year, month
    integer :: days
    days = 31
    if (month == 4 .or. month == 6 .or. month == 9 .or. month == 11) days = 30
    if (month == 2) then
      days = 28
      if (mod(year, 4) == 0 .and. mod(year, 100) /= 0) days = 29
      if (mod(year, 400) == 0) days = 29
    end if
  end function days_in_month

  pure function season_of(month) result(season)
    integer, intent(in) :: month
    integer :: season
    ! 1 is winter, which starts in December.
    season = mod(month, 12) / 3 + 1
  end function season_of

  pure function minutes_between(first, last) result(minutes)
    integer, intent(in) :: first, last
    integer :: minutes
    ! Both are clock times, such as 2345. The last may be on the next day.
    minutes = 60 * (last / 100 - first / 100)
    minutes = minutes + mod(last, 100) - mod(first, 100)
    if (minutes < 0) minutes = minutes + 1440
  end function minutes_between

end module station_calendar
