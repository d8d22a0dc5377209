! What is sent by radio.
module station_message
  implicit none
contains

  pure function check_sum(bytes) result(check)
    integer, intent(in) :: bytes(:)
    integer :: check, i
    check = 0
    do i = 1, size(bytes)
      check = mod(check * 31 + bytes(i), 251)
    end do
  end function check_sum

  pure function signed_group(value) result(group)
    integer, intent(in) :: value
    integer :: group
    ! The first of four digits is the sign.
    group = min(abs(value), 999)
    if (value < 0) group = group + 1000
  end function signed_group

  pure function retry_after(tries) result(seconds)
    integer, intent(in) :: tries
    integer :: seconds, i
    seconds = 5
    do i = 2, tries
      seconds = 2 * seconds
    end do
    if (seconds > 60) seconds = 60
  end function retry_after

end module station_message
