// Functions of the program's own, whose names begin or end as those of some runtime do.
static volatile long sink;

__attribute__((noipa)) void work(void) {
    for (long turn = 0; turn < 200000000; turn++)
        sink += turn;
}

#define OWN(name) __attribute__((noipa)) void name(void) { work(); }
OWN(dart_throw) OWN(mca_solver) OWN(gex_flux) OWN(kmp_search) OWN(my_sem_wait) OWN(shmem_init)

int main(void) {
    dart_throw(), mca_solver(), gex_flux(), kmp_search(), my_sem_wait(), shmem_init();
}
