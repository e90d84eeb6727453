// Calls every family of MPI functions on 3 ranks, with the arguments that mislead a wrapper.
#include "expect.h"
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#if MPI_VERSION >= 4
#define PERSISTENT(name) MPI_##name
#else
#define PERSISTENT(name) MPIX_##name
#endif

// For arguments that are not significant. Following it would crash.
#define WILD(type) ((type)0x7bad0008)
#define INT MPI_INT

static int out[4096], in[4096], next, previous;
static const int counts[] = {1, 2, 3}, places[] = {0, 16, 32};
static MPI_Request request;

static void wait(void) { EXPECT(0, Wait, &request, MPI_STATUS_IGNORE); }

static void point_to_point(void) {
  MPI_Message message;
  EXPECT(12, Irecv, in, 100, INT, previous, 0, WORLD, &request);
  EXPECT(12, Ssend, out, 3, INT, next, 0, WORLD);
  wait();
  EXPECT(0, Send, out, 3, INT, MPI_PROC_NULL, 0, WORLD);
  EXPECT(0, Recv, in, 3, INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(20, Sendrecv, out, 5, INT, next, 0, in, 9, INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(24, Sendrecv_replace, in, 2, MPI_DOUBLE_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(16, Isend, out, 2, MPI_DOUBLE, next, 1, WORLD, &request);
  EXPECT(0, Mprobe, previous, 1, WORLD, &message, MPI_STATUS_IGNORE);
  EXPECT(16, Mrecv, in, 2, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
  wait();
}

// MPI hands out the same datatype and request handles in each round.
static void reused_handles(void) {
  for (int blocks = 1; blocks <= 4; blocks++) {
    MPI_Datatype strided;
    MPI_Request pair[2];
    MPI_Type_vector(blocks, 2, 10, INT, &strided);
    MPI_Type_commit(&strided);
    EXPECT(blocks * 24, Bcast, in, 3, strided, 0, WORLD);
    EXPECT(0, Recv_init, in, 2, strided, previous, 0, WORLD, &pair[0]);
    EXPECT(0, Send_init, out, 1, strided, next, 0, WORLD, &pair[1]);
    MPI_Type_free(&strided);
    EXPECT(blocks * 8, Startall, 2, pair);
    EXPECT_MORE(blocks * 8, Startall);
    EXPECT(0, Waitall, 2, pair, MPI_STATUSES_IGNORE);
    EXPECT(blocks * 8, Start, &pair[0]);
    EXPECT(blocks * 8, Start, &pair[1]);
    EXPECT(0, Waitall, 2, pair, MPI_STATUSES_IGNORE);
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);
  }
}

static void rooted_collectives(void) {
  int own = counts[rank];
  EXPECT(8, Reduce, rank ? out : MPI_IN_PLACE, in, 2, INT, MPI_SUM, 0, WORLD);
  if (rank == 1) {
    EXPECT(8, Gather, MPI_IN_PLACE, 77, WILD(MPI_Datatype), in, 2, INT, 1, WORLD);
    EXPECT(8, Gatherv, MPI_IN_PLACE, 77, WILD(MPI_Datatype), in, counts, places, INT, 1, WORLD);
    EXPECT(20, Scatter, out, 5, INT, MPI_IN_PLACE, 77, INT, 1, WORLD);
    EXPECT(8, Scatterv, out, counts, places, INT, MPI_IN_PLACE, 77, INT, 1, WORLD);
  } else {
    EXPECT(8, Gather, out, 2, INT, NULL, 77, WILD(MPI_Datatype), 1, WORLD);
    EXPECT(4 * own, Gatherv, out, own, INT, NULL, WILD(int *), NULL, WILD(MPI_Datatype), 1, WORLD);
    EXPECT(20, Scatter, NULL, 77, WILD(MPI_Datatype), in, 5, INT, 1, WORLD);
    EXPECT(4 * own, Scatterv, NULL, WILD(int *), NULL, WILD(MPI_Datatype), in, own, INT, 1, WORLD);
  }
}

static void collectives(void) {
  int own = counts[rank], owns[] = {own, own, own}, ones[] = {1, 1, 1};
  MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE}, none = MPI_DATATYPE_NULL;
  MPI_Datatype own_types[] = {types[rank], types[rank], types[rank]}, ints[] = {INT, INT, INT};
  EXPECT(0, Barrier, WORLD);
  EXPECT(28, Allreduce, MPI_IN_PLACE, in, 7, INT, MPI_SUM, WORLD);
  EXPECT(8, Scan, out, in, 2, INT, MPI_SUM, WORLD);
  EXPECT(12, Exscan, out, in, 3, INT, MPI_SUM, WORLD);
  EXPECT(24, Reduce_scatter, out, in, counts, INT, MPI_SUM, WORLD);
  EXPECT(60, Reduce_scatter_block, out, in, 5, INT, MPI_SUM, WORLD);
  EXPECT(8, Allgather, out, 2, INT, in, 2, INT, WORLD);
  EXPECT(12, Allgather, MPI_IN_PLACE, 0, none, in, 3, INT, WORLD);
  EXPECT(4 * own, Allgatherv, MPI_IN_PLACE, 0, none, in, counts, places, INT, WORLD);
  EXPECT(24, Alltoall, out, 2, INT, in, 2, INT, WORLD);
  EXPECT(36, Alltoall, MPI_IN_PLACE, 0, none, in, 3, INT, WORLD);
  EXPECT(24, Alltoallv, out, counts, places, INT, in, owns, places, INT, WORLD);
  EXPECT(12, Alltoallv, MPI_IN_PLACE, NULL, NULL, none, in, ones, places, INT, WORLD);
  EXPECT(29, Alltoallw, out, counts, places, types, in, owns, places, own_types, WORLD);
  EXPECT(12, Alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, ones, places, ints, WORLD);
  EXPECT(16, Iallreduce, out, in, 4, INT, MPI_SUM, WORLD, &request);
  wait();
  EXPECT_AS("Alltoallv_init", 0, PERSISTENT(Alltoallv_init)(
      out, counts, places, INT, in, owns, places, INT, WORLD, MPI_INFO_NULL, &request));
  EXPECT(24, Start, &request);
  wait();
  MPI_Request_free(&request);
  EXPECT_AS("Barrier_init", 0, PERSISTENT(Barrier_init)(WORLD, MPI_INFO_NULL, &request));
  EXPECT(0, Start, &request);
  wait();
  MPI_Request_free(&request);
}

static void neighbours(void) {
  MPI_Comm line, ring;
  int twos[] = {2, 2}, sides = rank == 1 ? 2 : 1, weight = 1;
  EXPECT(0, Cart_create, WORLD, 1, &ranks, (int[]){0}, 0, &line);
  EXPECT(8, Neighbor_allgather, out, 2, INT, in, 2, INT, line);
  EXPECT(12 * sides, Neighbor_alltoall, out, 3, INT, in, 3, INT, line);
  EXPECT(8 * sides, Neighbor_alltoallv, out, twos, places, INT, in, twos, places, INT, line);
  EXPECT(0, Dist_graph_create_adjacent, WORLD, 1, &previous, &weight, 1, &next, &weight,
         MPI_INFO_NULL, 0, &ring);
  EXPECT(20, Neighbor_alltoall, out, 5, INT, in, 5, INT, ring);
  EXPECT(0, Graph_create, WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &ring);
  EXPECT(rank ? 4 : 8, Neighbor_alltoall, out, 1, INT, in, 1, INT, ring);
}

// Ranks 0 and 1 face rank 2.
static void intercommunicator(void) {
  MPI_Comm side, bridge;
  int root = (int[]){MPI_ROOT, MPI_PROC_NULL, 0}[rank];
  EXPECT(0, Comm_split, WORLD, rank / 2, 0, &side);
  EXPECT(0, Intercomm_create, side, 0, WORLD, rank == 2 ? 0 : 2, 0, &bridge);
  EXPECT(rank == 2 ? 24 : 12, Alltoall, out, 3, INT, in, 3, INT, bridge);
  EXPECT(rank == 2 ? 8 : 0, Bcast, in, 2, INT, root, bridge);
  EXPECT(rank == 2 ? 8 : 0, Gather, out, 2, INT, in, 2, INT, root, bridge);
}

static void one_sided(void) {
  MPI_Win window;
  int *base;
  EXPECT(4096, Win_allocate, 4096, 4, MPI_INFO_NULL, WORLD, &base, &window);
  EXPECT(0, Win_fence, 0, window);
  EXPECT(40, Put, out, 10, INT, next, 0, 10, INT, window);
  EXPECT(0, Put, out, 10, INT, MPI_PROC_NULL, 0, 10, INT, window);
  EXPECT(0, Win_fence, MPI_MODE_NOSUCCEED, window);
  EXPECT(0, Win_lock, MPI_LOCK_SHARED, next, 0, window);
  EXPECT(8, Get, in, 2, INT, next, 0, 2, INT, window);
  EXPECT(12, Accumulate, out, 3, INT, next, 16, 3, INT, MPI_SUM, window);
  EXPECT(20, Get_accumulate, NULL, 0, INT, in + 8, 5, INT, next, 32, 5, INT, MPI_NO_OP, window);
  EXPECT(8, Fetch_and_op, out, in + 16, MPI_LONG, next, 48, MPI_SUM, window);
  EXPECT(4, Compare_and_swap, out, out + 1, in + 20, INT, next, 64, window);
  EXPECT(0, Win_flush, next, window);
  EXPECT(24, Rget, in, 6, INT, next, 0, 6, INT, window, &request);
  wait();
  EXPECT(0, Win_unlock, next, window);
  EXPECT(0, Win_free, &window);
}

// The library exchanges messages of its own inside these.
static void files(void) {
  MPI_File file;
  EXPECT(0, File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  EXPECT(400, File_write_at_all, file, 400 * rank, out, 100, INT, MPI_STATUS_IGNORE);
  EXPECT(12, File_write_ordered, file, out, 3, INT, MPI_STATUS_IGNORE);
  EXPECT(0, File_sync, file);
  EXPECT(36, File_read, file, in, 9, INT, MPI_STATUS_IGNORE);
  EXPECT(8, File_iread_at, file, 0, in, 2, INT, &request);
  wait();
  EXPECT(0, File_close, &file);
}

static void version_4(void) {
#if MPI_VERSION >= 4
  MPI_Count large[] = {1, 2, 3}, own = large[rank], owns[] = {own, own, own};
  MPI_Aint far[] = {0, 16, 32};
  MPI_Request pair[2];
  EXPECT_AS("Alltoallv", 24, MPI_Alltoallv_c(out, large, far, INT, in, owns, far, INT, WORLD));
  EXPECT_AS("Irecv", 3, MPI_Irecv_c(in, 5L << 30, MPI_CHAR, previous, 0, WORLD, &request));
  EXPECT_AS("Send", 3, MPI_Send_c(out, 3, MPI_CHAR, next, 0, WORLD));
  wait();
  EXPECT(0, Precv_init, in, 2, 5, INT, previous, 0, WORLD, MPI_INFO_NULL, &pair[0]);
  EXPECT(0, Psend_init, out, 2, 5, INT, next, 0, WORLD, MPI_INFO_NULL, &pair[1]);
  EXPECT(80, Startall, 2, pair);
  EXPECT(0, Pready_range, 0, 1, pair[1]);
  EXPECT(0, Waitall, 2, pair, MPI_STATUSES_IGNORE);
  MPI_Request_free(&pair[0]);
  MPI_Request_free(&pair[1]);
#endif
}

// Only `lenient` returns errors: a wrapper that raised one on the world would end the job.
static int rejected_calls(void) {
  MPI_Comm lenient;
  EXPECT(0, Comm_dup, WORLD, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  return EXPECT(0, Send, out, 1, MPI_DATATYPE_NULL, next, 0, lenient) &&
         EXPECT(0, Send, out, 1, (MPI_Datatype)0, next, 0, lenient) &&
         EXPECT(0, Send, out, -1, INT, next, 0, lenient) &&
         EXPECT(0, Send_init, out, 1, MPI_DATATYPE_NULL, next, 0, lenient, &request);
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  point_to_point();
  reused_handles();
  rooted_collectives();
  collectives();
  neighbours();
  intercommunicator();
  one_sided();
  files();
  version_4();
  int rejected = rejected_calls();
  return finish() || !rejected;
}
