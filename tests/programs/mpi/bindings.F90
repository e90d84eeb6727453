! The same calls through mpif.h, `use mpi` (-DUSE_MPI) or `use mpi_f08` (-DUSE_F08), on 2 ranks.
! Each rank writes the calls that it makes to expected.RANK, as lines of "MPI_Name BYTES".
#ifdef USE_F08
#define HANDLE(kind) type(kind)
#define ERROR
#else
#define HANDLE(kind) integer
#define ERROR , error
#endif
program bindings
  use, intrinsic :: iso_c_binding, only: c_ptr
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if !defined(USE_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
  integer :: rank, other, error, tag, which, unit, out(64) = 0, in(64) = 0
  integer :: counts(2) = [1, 2], places(2) = [0, 16], owns(2)
  character(16) :: name
  HANDLE(MPI_Datatype) :: strided, types(2), own_types(2)
  HANDLE(MPI_Request) :: pair(2)
  HANDLE(MPI_Win) :: window
  HANDLE(MPI_File) :: file
#ifdef USE_F08
  type(c_ptr) :: base
#else
  integer(MPI_ADDRESS_KIND) :: base
#endif

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank ERROR)
  other = 1 - rank
  write (name, '(a, i0)') 'expected.', rank
  open (newunit=unit, file=name)
  call expect('Init', 0)

  call MPI_Type_vector(3, 2, 5, MPI_INTEGER, strided ERROR)
  call MPI_Type_commit(strided ERROR)
  call MPI_Irecv(in, 2, strided, other, 0, MPI_COMM_WORLD, pair(1) ERROR)
  call expect('Irecv', 48)
  call MPI_Send(out, 12, MPI_INTEGER, other, 0, MPI_COMM_WORLD ERROR)
  call expect('Send', 48)
  call MPI_Wait(pair(1), MPI_STATUS_IGNORE ERROR)
  call expect('Wait', 0)
  call MPI_Send(out, 12, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD ERROR)
  call expect('Send', 0)

  call MPI_Recv_init(in, 5, MPI_INTEGER, other, 0, MPI_COMM_WORLD, pair(1) ERROR)
  call expect('Recv_init', 0)
  call MPI_Send_init(out, 3, MPI_INTEGER, other, 0, MPI_COMM_WORLD, pair(2) ERROR)
  call expect('Send_init', 0)
  call MPI_Startall(2, pair ERROR)
  call expect('Startall', 12)
  write (unit, '(a)') 'MPI_Startall +12'
  call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE ERROR)
  call expect('Waitall', 0)
  call MPI_Request_free(pair(1) ERROR)
  call MPI_Request_free(pair(2) ERROR)

  do tag = 1, 2
    call MPI_Irecv(in(20 * tag), 16, MPI_INTEGER, other, tag, MPI_COMM_WORLD, pair(tag) ERROR)
    call expect('Irecv', 4 * tag)
  end do
  do tag = 2, 1, -1
    call MPI_Send(out, tag, MPI_INTEGER, other, tag, MPI_COMM_WORLD ERROR)
    call expect('Send', 4 * tag)
    call MPI_Waitany(2, pair, which, MPI_STATUS_IGNORE ERROR)
    call expect('Waitany', 0)
  end do

  call MPI_Barrier(MPI_COMM_WORLD ERROR)
  call expect('Barrier', 0)
  call MPI_Allreduce(out, in, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD ERROR)
  call expect('Allreduce', 24)
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 7, MPI_INTEGER, MPI_COMM_WORLD ERROR)
  call expect('Allgather', 28)
  types = [MPI_INTEGER, MPI_DOUBLE_PRECISION]
  own_types = types(rank + 1)
  owns = counts(rank + 1)
  call MPI_Alltoallv(out, counts, places, MPI_INTEGER, in, owns, places, MPI_INTEGER, &
                     MPI_COMM_WORLD ERROR)
  call expect('Alltoallv', 12)
  call MPI_Alltoallw(out, counts, places, types, in, owns, places, own_types, MPI_COMM_WORLD ERROR)
  call expect('Alltoallw', 20)

  call MPI_Win_allocate(256_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window ERROR)
  call expect('Win_allocate', 256)
  call MPI_Win_fence(0, window ERROR)
  call expect('Win_fence', 0)
  call MPI_Put(out, 9, MPI_INTEGER, other, 0_MPI_ADDRESS_KIND, 9, MPI_INTEGER, window ERROR)
  call expect('Put', 36)
  call MPI_Win_fence(0, window ERROR)
  call expect('Win_fence', 0)
  call MPI_Win_free(window ERROR)
  call expect('Win_free', 0)

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, &
                     file ERROR)
  call expect('File_open', 0)
  call MPI_File_write_at_all(file, 44_MPI_OFFSET_KIND*rank, out, 11, MPI_INTEGER, &
                             MPI_STATUS_IGNORE ERROR)
  call expect('File_write_at_all', 44)
  call MPI_File_close(file ERROR)
  call expect('File_close', 0)

  call MPI_Type_free(strided ERROR)
  call expect('Finalize', 0)
  close (unit)
  call MPI_Finalize(error)

contains

  subroutine expect(called, bytes)
    character(*), intent(in) :: called
    integer, intent(in) :: bytes
    write (unit, '(2a, 1x, i0)') 'MPI_', called, bytes
  end subroutine
end program
