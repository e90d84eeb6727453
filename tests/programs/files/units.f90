! Writes a formatted and an unformatted unit, and reads the second back.
program units
  implicit none
  real(8), allocatable :: field(:)
  integer :: unit, row

  allocate (field(2000000), source=1d0)
  open (newunit=unit, file='table')
  do row = 1, 50000
    write (unit, '(i9)') row
  end do
  close (unit)
  open (newunit=unit, file='field', access='stream')
  write (unit) field
  close (unit)
  open (newunit=unit, file='field', access='stream')
  read (unit) field
  close (unit)
end program
