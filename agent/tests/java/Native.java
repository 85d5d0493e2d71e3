import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Uses memory outside the heap, well and badly. It speaks as Workload does. */
public final class Native {
    private static final int KIB = 1024;
    private static final int MIB = 1024 * KIB;
    private static final List<Object> KEPT = new ArrayList<>();
    private static final Object UNSAFE = unsafe();
    private static byte[] madeClass;
    private static volatile Object sink;
    private static volatile long heldMillis;

    private interface Step {
        void take() throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        System.err.println("> done");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            run(words[0], words.length > 1 && words[1].equals("badly"));
            System.err.println("> done");
        }
    }

    private static void run(String command, boolean badly) throws Exception {
        switch (command) {
            case "direct": repeat(20, () -> direct(badly)); break;
            case "zlib": repeat(10, () -> zlib(badly)); break;
            case "unsafe": repeat(20, () -> block(128 * KIB, badly)); break;
            case "flood": repeat(5, () -> block(MIB, true)); break;
            case "threads": repeat(10, () -> thread(badly)); break;
            case "loaders": repeat(2, () -> loader(badly)); break;
            case "finalizers": repeat(1, () -> finalizable(badly)); break;
            case "squeeze": squeeze(badly); break;
            case "compile": compile(); break;
            case "send": for (int i = 0; i < 200; i++) send(); break;
            case "fill": fill(); break;
            case "counts": counts(); break;
            case "held": say(heldMillis); break;
            case "crash": crash(); break;
            case "fail": System.exit(3); break;
            default: throw new IllegalArgumentException(command);
        }
    }

    private static void say(Object what) {
        System.err.println("> " + what);
    }

    /** Beside some garbage, so that collections run. */
    private static void repeat(int millis, Step step) {
        start(() -> {
            while (true) {
                step.take();
                for (int i = 0; i < 10 * millis; i++) {
                    sink = new byte[KIB];
                }
                Thread.sleep(millis);
            }
        });
    }

    private static void start(Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.take();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        });
        thread.setDaemon(true);
        thread.start(); // site: start
    }

    private static void direct(boolean keeps) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(128 * KIB); // site: direct
        if (keeps) {
            KEPT.add(buffer);
        }
    }

    private static void zlib(boolean keeps) {
        Deflater deflater = new Deflater(); // site: zlib
        if (keeps) {
            KEPT.add(deflater);
        } else {
            deflater.end();
        }
    }

    private static Object unsafe() {
        try {
            Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return field.get(null);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static void block(long bytes, boolean keeps) throws Exception {
        Class<?> type = UNSAFE.getClass();
        Object address = type.getMethod("allocateMemory", long.class).invoke(UNSAFE, bytes);
        type.getMethod("setMemory", long.class, long.class, byte.class).invoke(UNSAFE, address, bytes, (byte) 1); // site: block
        if (!keeps) {
            type.getMethod("freeMemory", long.class).invoke(UNSAFE, address);
        }
    }

    private static void crash() throws Exception {
        UNSAFE.getClass().getMethod("putAddress", long.class, long.class).invoke(UNSAFE, 0L, 0L); // site: crash
    }

    private static void thread(boolean stays) {
        start(() -> {
            while (stays) {
                LockSupport.park();
            }
        });
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] file) {
            return defineClass(null, file, 0, file.length);
        }
    }

    /** Of a class with one method, which does nothing for so many KiB. */
    private static byte[] classFile(int kibibytes) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(13 * KIB);
        DataOutputStream file = new DataOutputStream(bytes);
        file.writeLong(0xCAFEBABE00000032L);
        file.writeShort(8);
        file.write(new byte[] {7, 0, 3, 7, 0, 4});
        for (String text : new String[] {"Made", "java/lang/Object", "idle", "()V", "Code"}) {
            file.writeByte(1);
            file.writeUTF(text);
        }
        for (int word : new int[] {0x21, 1, 2, 0, 0, 1, 8, 5, 6, 1, 7}) {
            file.writeShort(word);
        }
        byte[] code = new byte[kibibytes * KIB];
        code[code.length - 1] = (byte) 0xB1;
        file.writeInt(code.length + 12);
        file.writeInt(0);
        file.writeInt(code.length);
        file.write(code);
        file.write(new byte[6]);
        return bytes.toByteArray();
    }

    private static void loader(boolean keeps) throws IOException {
        Loader loader = new Loader(); // site: loader
        madeClass = madeClass == null ? classFile(12) : madeClass;
        Class<?> made = loader.define(madeClass);
        if (keeps) {
            KEPT.add(made);
        }
    }

    private static final class Handle {
        private final boolean isSlow;
        private final byte[] state = new byte[64];

        Handle(boolean isSlow) {
            this.isSlow = isSlow;
        }

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() throws InterruptedException {
            if (isSlow) {
                Thread.sleep(20);
            }
            sink = state;
        }
    }

    private static void finalizable(boolean isSlow) {
        for (int i = 0; i < 30; i++) {
            sink = new Handle(isSlow); // site: finalizable
        }
    }

    private static void press(Deflater deflater, byte[] input, byte[] output) {
        deflater.setInput(input);
        deflater.finish();
        deflater.deflate(output); // site: press
    }

    /** One thread compresses, in one call or in many, while another times its allocations. */
    private static void squeeze(boolean atOnce) {
        byte[] input = new byte[atOnce ? 12 * MIB : 4 * KIB];
        byte[] output = new byte[2 * input.length];
        new Random(1).nextBytes(input);
        start(() -> {
            for (Deflater deflater = new Deflater(9); true; deflater.reset()) {
                press(deflater, input, output);
            }
        });
        repeat(1, () -> {
            long began = System.nanoTime();
            try {
                for (int i = 0; i < 300; i++) {
                    sink = new byte[KIB];
                }
            } catch (OutOfMemoryError tolerated) {
                sink = null;
            }
            long millis = (System.nanoTime() - began) / 1_000_000;
            heldMillis += millis >= 10 ? millis : 0;
        });
    }

    public static final class Rule implements IntUnaryOperator {
        @Override
        public int applyAsInt(int number) {
            return (Integer.toString(number) + '/' + Long.toHexString(7L * number)).hashCode();
        }
    }

    /** Makes some more classes hot. */
    private static void compile() throws Exception {
        File file = new File(Native.class.getResource("Native$Rule.class").toURI());
        byte[] bytes = java.nio.file.Files.readAllBytes(file.toPath());
        for (int i = 0; i < 100; i++) {
            Object rule = new Loader().define(bytes).getConstructor().newInstance();
            KEPT.add(rule);
            for (int number = 0; number < 20_000; number++) {
                sink = ((IntUnaryOperator) rule).applyAsInt(number);
            }
        }
    }

    private static void send() {
        sink = ByteBuffer.allocateDirect(MIB); // site: send
    }

    /** A good deal of each part. */
    private static void fill() throws Exception {
        File file = File.createTempFile("mapped", null);
        try (RandomAccessFile open = new RandomAccessFile(file, "rw")) {
            KEPT.add(open.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 24 * MIB).put(new byte[24 * MIB]));
        } finally {
            file.delete();
        }
        for (int i = 0; i < 256; i++) {
            direct(true);
            block(MIB, true);
            thread(true);
        }
        for (int i = 0; i < 1500; i++) {
            loader(true);
        }
        compile();
    }

    private static void counts() {
        say(ManagementFactory.getThreadMXBean().getThreadCount());
        Map<String, Long> used = new HashMap<>();
        for (BufferPoolMXBean pool : ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class)) {
            used.putIfAbsent(pool.getName(), pool.getMemoryUsed());
        }
        say(used.get("direct"));
        say(used.get("mapped"));
        say(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount());
    }
}
