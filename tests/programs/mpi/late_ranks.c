// Ranks that wait for one another, in the way that the argument names. Each prints the seconds for
// which its own clock saw it in the calls that wait.
#include "../case.h"
#include <mpi.h>
#include <string.h>

enum { STEPS = 24, SHORT_STEPS = 3000, VOLUME = 16 << 20 };

static int rank, token;
static double waited;

#define TIMED(call) (waited -= MPI_Wtime(), (call), waited += MPI_Wtime())

KEEP static void shared_work(long rounds) { hot_leaf(rounds); }
KEEP static void extra_work(long rounds) { hot_leaf(rounds); }
KEEP static void nap(void) { usleep(40000); }
KEEP static void doze(void) { usleep(200); }
KEEP static void other_work(void) { hot_leaf(1); }
KEEP static void gather(void) { TIMED(MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD)); }

KEEP static void pass(int from, int to)
{
    if (rank == from) MPI_Ssend(&token, 1, MPI_INT, to, 5, MPI_COMM_WORLD);
    if (rank == to) TIMED(MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

KEEP static void poll_token(void (*between)(void))
{
    MPI_Request request;
    if (rank == 0) MPI_Issend(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    else MPI_Irecv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    waited -= MPI_Wtime();
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), !is_done;)
        if (between) between();
    waited += MPI_Wtime();
}

KEEP static void probe_token(int from)
{
    if (rank == !from) TIMED(MPI_Probe(from, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    pass(from, !from);
}

KEEP static void open_file(void)
{
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    TIMED(MPI_File_open(MPI_COMM_WORLD, "shared", mode, MPI_INFO_NULL, &file));
    MPI_File_close(&file);
}

// The rank that computes opens its window late, in a call that is no meeting.
KEEP static void expose(int late)
{
    static MPI_Win window;
    static MPI_Group other;
    if (!other) {
        MPI_Comm_group(MPI_COMM_WORLD, &other);
        MPI_Group_excl(other, 1, &rank, &other);
        MPI_Win_create(&token, sizeof token, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    }
    if (rank == late) extra_work(150);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

// Both post in time, but no send completes until its receiver is in MPI again.
KEEP static void overlap(void)
{
    static char out[1 << 16], in[1 << 16];
    MPI_Request send, receive;
    MPI_Irecv(in, sizeof in, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &receive);
    MPI_Isend(out, sizeof out, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &send);
    if (rank == 0) extra_work(150);
    TIMED(MPI_Wait(&send, MPI_STATUS_IGNORE));
    TIMED(MPI_Wait(&receive, MPI_STATUS_IGNORE));
}

KEEP static void swap_edges(void)
{
    static char out[2000], in[2000];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, sizeof in, MPI_CHAR, !rank, 5, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, sizeof out, MPI_CHAR, !rank, 5, MPI_COMM_WORLD, &requests[1]);
    TIMED(MPI_Waitall(2, requests, statuses));
}

KEEP static void swap_volume(void)
{
    static char out[VOLUME], in[VOLUME];
    for (int round = 0; round < 8; round++)
        MPI_Sendrecv(out, VOLUME, MPI_CHAR, !rank, 0, in, VOLUME, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
#define IS(mode) !strcmp(argv[1], mode)
    for (int step = 0; step < (IS("brief") || IS("uneven") ? SHORT_STEPS : STEPS); step++) {
        int late = step / 2 % 2;
        if (IS("volume")) {
            shared_work(10);
            swap_volume();
        } else if (IS("overlap")) {
            shared_work(rank ? 4 : 1);
            overlap();
            gather();
        } else if (IS("chain") || IS("long-link")) {
            if (rank == 0 && IS("long-link") && step == 0) usleep(1000000);
            else if (rank == 0) nap();
            pass(0, 1);
            pass(1, 2);
        } else if (IS("probe") || IS("file")) {
            if (rank == late) extra_work(150);
            IS("probe") ? probe_token(late) : open_file();
        } else if (IS("window")) {
            expose(late);
        } else if (IS("end")) {
            if (rank == 0) nap();
        } else if (IS("two-causes")) {
            if (rank == 0) nap();
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 1) extra_work(100);
            gather();
        } else if (IS("uneven")) {
            // The late rank has once waited itself, and has had a message more than it has sent.
            if (step == 0 && rank == 1) nap();
            if (step == 0) pass(1, 0);
            if (rank == 0) extra_work(1);
            swap_edges();
            if (rank == 0) extra_work(1);
            gather();
        } else if (IS("brief-polls") || IS("dozing-polls") || IS("working-polls")) {
            for (int round = 0; round < 20; round++) {
                IS("working-polls") ? (void)usleep(1500) : shared_work(8);
                if (rank == 0) extra_work(12);
                poll_token(IS("brief-polls") || rank == 0 ? NULL : IS("dozing-polls") ? doze : other_work);
            }
        } else if (IS("brief")) {
            shared_work(1);
            if (rank == late) extra_work(2);
            gather();
        } else {
            shared_work(60);
            if (IS("asleep") && rank == 0) nap();
            else if (!IS("asleep") && rank == (IS("polling") ? 0 : late)) extra_work(150);
            IS("message") ? pass(late, !late) : IS("polling") ? poll_token(NULL) : gather();
        }
    }
    printf("%f\n", IS("end") ? rank * STEPS * 0.04 : waited);
    return MPI_Finalize();
}
