! Temperatures, in tenths of a degree.
module station_temperature
  implicit none
contains

  pure function to_fahrenheit(celsius) result(fahrenheit)
    integer, intent(in) :: celsius
    integer :: fahrenheit
    fahrenheit = celsius * 9 / 5
    fahrenheit = fahrenheit + 320
  end function to_fahrenheit

  pure function heating_degrees(low, high) result(degrees)
    integer, intent(in) :: low, high
    integer :: degrees, mean
    mean = (low + high) / 2
    degrees = 0
    if (mean < 155) degrees = 155 - mean
  end function heating_degrees

  pure function frost_class(ground, air) result(class)
    integer, intent(in) :: ground, air
    integer :: class
    class = 0
    if (ground <= 0) class = 1
    if (air <= 0) class = 2
    if (air < -100 .and. ground < -100) class = 3
  end function frost_class

end module station_temperature
