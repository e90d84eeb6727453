! Its names come from debug information. With an argument, it takes six times as long.
program heat
  call relax(300000000_8 * (1 + 5 * command_argument_count()))
contains
  subroutine relax(turns)
    integer(8) :: turns, turn
    integer(8), volatile :: sink
    sink = 0
    do turn = 1, turns
      sink = sink + turn
    end do
  end subroutine
end program
