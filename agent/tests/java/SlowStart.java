import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;

/** A Java agent that keeps the JVM from finishing its start until an empty line comes. */
public final class SlowStart {
    public static void premain(String options) throws IOException {
        System.err.println("> done");
        new FileInputStream(FileDescriptor.in).read();
    }
}
