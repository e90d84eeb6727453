// Receives into buffers that are too large, and completes them in every way. On 2 ranks.
#include "expect.h"

enum { ROOM = 1000, MANY = 40 };

static int out[ROOM], in[MANY][ROOM], other;
static MPI_Request requests[MANY];
static MPI_Status statuses[MANY];

static void post(int count) {
  for (int nth = 0; nth < count; nth++)
    EXPECT(4 * (nth + 1), Irecv, in[nth], ROOM, MPI_INT, nth % 2 ? other : MPI_ANY_SOURCE, nth, WORLD, &requests[nth]);
  EXPECT(0, Barrier, WORLD);
  for (int nth = 0; nth < count; nth++) EXPECT(4 * (nth + 1), Send, out, nth + 1, MPI_INT, other, nth, WORLD);
}

static void complete(int count, MPI_Status *one, MPI_Status *all) {
  int index, flag, some, indices[MANY];
  post(count);
  for (int nth = count; nth--;) EXPECT(0, Wait, &requests[nth], one);
  post(count);
  EXPECT(0, Waitall, count, requests, all);
  post(count);
  for (int nth = 0; nth < count; nth++) EXPECT(0, Waitany, count, requests, &index, one);
  post(count);
  for (int done = 0; done < count; done += some) EXPECT(0, Waitsome, count, requests, &some, indices, all);
  post(count);
  for (int done = 0; done < count; done += flag) EXPECT(0, Test, &requests[done], &flag, one);
  post(count);
  for (flag = 0; !flag;) EXPECT(0, Testall, count, requests, &flag, all);
  post(count);
  for (int done = 0; done < count; done += flag) EXPECT(0, Testany, count, requests, &index, &flag, one);
  post(count);
  for (int done = 0; done < count; done += some) EXPECT(0, Testsome, count, requests, &some, indices, all);
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  other = 1 - rank;
  for (int count = 3; count <= MANY; count += MANY - 3) {
    complete(count, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
    complete(count, statuses, statuses);
  }
  EXPECT(0, Irecv, in, ROOM, MPI_INT, other, MANY, WORLD, requests);
  MPI_Cancel(requests);
  EXPECT(0, Wait, requests, MPI_STATUS_IGNORE);

  // So fast that most of them go untimed.
  for (int step = 0; step < 20000; step++)
    if (step % 2 == rank) EXPECT(4 * (step % 7), Send, out, step % 7, MPI_INT, other, 0, WORLD);
    else EXPECT(4 * (step % 7), Recv, in, ROOM, MPI_INT, other, MPI_ANY_TAG, WORLD, step % 3 ? statuses : MPI_STATUS_IGNORE);
  // The same call again and again, with a handle that comes to mean something else.
  for (int round = 0; round < 4; round++) {
    MPI_Comm both;
    MPI_Datatype block;
    EXPECT(0, Comm_split, WORLD, 0, round % 2 ? -rank : rank, &both);
    MPI_Type_contiguous(round + 1, MPI_INT, &block);
    MPI_Type_commit(&block);
    int peer = round % 2 ? rank : other, size = round < 2 ? 4 : 4 * (round + 1);
    for (int step = 0; step < 20000; step++)
      if (step % 2 == rank) EXPECT(size, Send, out, 1, round < 2 ? MPI_INT : block, peer, 0, both);
      else EXPECT(size, Recv, in, ROOM, MPI_INT, peer, 0, both, MPI_STATUS_IGNORE);
    MPI_Type_free(&block);
    MPI_Comm_free(&both);
  }
  return finish();
}
