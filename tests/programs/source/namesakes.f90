! Different procedures of one name, all inlined.
module grid
contains
  subroutine relax(cells)
    integer, volatile :: cells
    call update
  contains
    subroutine update
      cells = cells + 3
    end subroutine
  end subroutine

  subroutine move(places)
    integer, volatile :: places
    call update
  contains
    subroutine update
      places = places * 7
    end subroutine
  end subroutine
end module
