// Two ranks in functions with long names. Rank 0 sends 300 messages of 3,000 bytes and 100 of 8.

#include <ctime>
#include <map>
#include <mpi.h>
#include <string>
#include <vector>

__attribute__((noipa)) static void spin(double seconds) {
    const double end = clock() + seconds * CLOCKS_PER_SEC;
    while (clock() < end)
        for (volatile int step = 0; step < 100000; step = step + 1) {}
}

namespace multiphysics_framework::discretisation::finite_elements {
template <typename Scalar, int Dimensions, typename Storage>
struct DiscontinuousGalerkinOperatorWithUpwindFluxes {
    __attribute__((noipa)) void assemble_local_stiffness_matrix() {
        for (volatile long step = 0; step < 60000000; step = step + 1) {}
        spin(0.15);
    }

    __attribute__((noipa)) void operator()(double seconds) {
        [&]() __attribute__((noipa)) { spin(seconds); }();
        assemble_local_stiffness_matrix();
    }

    __attribute__((noipa)) void exchange_ghost_cells_with_neighbours(int rank, int bytes) {
        std::vector<char> buffer(bytes);
        if (rank == 0)
            MPI_Send(buffer.data(), bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer.data(), bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
};
}

int main(int argc, char **argv) {
    using namespace multiphysics_framework::discretisation::finite_elements;
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    DiscontinuousGalerkinOperatorWithUpwindFluxes<double, 3, std::map<std::string, int>> solver;
    solver(0.1 + 0.1 * rank);
    for (volatile int step = 0; step < 400; step = step + 1)
        solver.exchange_ghost_cells_with_neighbours(rank, step < 300 ? 3000 : 8);
    spin(0.05);
    return MPI_Finalize();
}
