import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.StringWriter;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** javac compiles JDK 8's `java.util.regex` again and again, in memory. A unit of work is one run. */
final class Javac implements Load {
    private static final List<String> OPTIONS =
            List.of("-source", "8", "-target", "8", "-proc:none", "-nowarn", "-XDignore.symbol.file");
    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    private final List<JavaFileObject> sources = new ArrayList<>();
    private long runs;
    private boolean isAsked;

    static Javac start(String jdk8) throws IOException {
        Javac load = new Javac();
        try (ZipFile zip = new ZipFile(Path.of(jdk8, "src.zip").toFile())) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (entry.getName().matches("java/util/regex/\\w+\\.java")) {
                    try (InputStream text = zip.getInputStream(entry)) {
                        load.sources.add(source(entry.getName(), new String(text.readAllBytes(), StandardCharsets.UTF_8)));
                    }
                }
            }
        }
        StandardJavaFileManager files = load.compiler.getStandardFileManager(null, null, null);
        files.setLocationFromPaths(StandardLocation.PLATFORM_CLASS_PATH, List.of(Path.of(jdk8, "jre/lib/rt.jar")));
        files.setLocationFromPaths(StandardLocation.CLASS_PATH, List.of());
        Load.background("javac", () -> load.run(discardingOutput(files)));
        return load;
    }

    /** Waits for the run at hand, so that a window holds whole runs only. */
    @Override
    public synchronized String answer(String[] command) throws InterruptedException {
        for (isAsked = true; isAsked; ) {
            wait();
        }
        return Load.progress(runs, System.nanoTime()).append('}').toString();
    }

    private void run(JavaFileManager files) {
        while (true) {
            StringWriter said = new StringWriter();
            if (!compiler.getTask(said, files, null, OPTIONS, null, sources).call()) {
                throw new IllegalStateException(said.toString());
            }
            if (countRun()) {
                // Stands still between two runs, while whoever asked reads the CPU time.
                LockSupport.parkNanos(10_000_000);
            }
        }
    }

    private synchronized boolean countRun() {
        boolean wasAsked = isAsked;
        isAsked = false;
        runs++;
        notifyAll();
        return wasAsked;
    }

    private static JavaFileObject source(String name, String text) {
        return new SimpleJavaFileObject(URI.create("memory:///" + name), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
    }

    private static JavaFileManager discardingOutput(JavaFileManager files) {
        return new ForwardingJavaFileManager<JavaFileManager>(files) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new SimpleJavaFileObject(URI.create("memory:///" + name), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return OutputStream.nullOutputStream();
                    }
                };
            }
        };
    }
}
