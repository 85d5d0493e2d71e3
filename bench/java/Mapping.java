import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Holds 1 GiB outside the heap and keeps growing, while it times mmap calls and page faults. */
final class Mapping implements Load {
    private static final long MIB = 1 << 20;
    /** The C library maps and unmaps each block of this size. */
    private static final long BLOCK = 64 * MIB;
    private final Object unsafe;
    private final Method allocate;
    private final Method free;
    private final Method fill;

    Mapping() throws Exception {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = field.get(null);
        allocate = unsafe.getClass().getMethod("allocateMemory", long.class);
        free = unsafe.getClass().getMethod("freeMemory", long.class);
        fill = unsafe.getClass().getMethod("setMemory", long.class, long.class, byte.class);
        touched(1024 * MIB);
    }

    private Object touched(long bytes) throws Exception {
        Object address = allocate.invoke(unsafe, bytes);
        fill.invoke(unsafe, address, bytes, (byte) 1);
        return address;
    }

    /** Takes a second. */
    @Override
    public String answer(String[] command) throws Exception {
        touched(2 * MIB);
        long longest = 0;
        for (long end = System.nanoTime() + 950_000_000; System.nanoTime() < end; ) {
            long began = System.nanoTime();
            free.invoke(unsafe, allocate.invoke(unsafe, BLOCK));
            longest = Math.max(longest, System.nanoTime() - began);
        }
        long began = System.nanoTime();
        Object block = touched(BLOCK);
        long each = (System.nanoTime() - began) / (BLOCK / 4096);
        free.invoke(unsafe, block);
        return "{\"longest_ns\":" + longest + ",\"fault_ns\":" + each + "}";
    }
}
