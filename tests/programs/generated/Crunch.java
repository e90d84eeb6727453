/** Spends three seconds in one compiled method. */
public class Crunch {
    static long crunch(long x) {
        for (int i = 0; i < 1_000_000; i++) x = x * 3 % 65537;
        return x;
    }

    public static void main(String[] arguments) {
        long x = 1;
        for (long end = System.nanoTime() + 3_000_000_000L; System.nanoTime() < end; ) x = crunch(x);
        System.out.println(ProcessHandle.current().pid() + " " + x);
    }
}
