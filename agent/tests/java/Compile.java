import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Has this JDK's javac compile JDK 8's sources, and says what JFR saw. It speaks as Workload does. */
public final class Compile {
    private static final List<String> ARGUMENTS = new ArrayList<>();
    /** JFR stops at these. The agent goes on to the line that asked for the object. */
    private static final Pattern PLUMBING = Pattern.compile(
            ".*(\\$\\$Lambda|invoke\\.LambdaForm\\$|invoke\\.\\w+\\$Holder).*|.*\\.allocate(Instance|UninitializedArray0?)"
                    + "|java.lang.(Object.clone|reflect.Array.new\\w+)");
    private static Path folder;
    private static Recording recording;

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split("\t");
            switch (words[0]) {
                case "unpack": unpack(words[1], words[2], words[3]); break;
                case "compile": compile(); break;
                case "record": record(); break;
                case "stop": recording.stop(); break;
                case "report": report(); break;
                default: throw new IllegalArgumentException(line);
            }
            System.err.println("> done");
        }
    }

    private static void unpack(String sources, String library, String scratch) throws Exception {
        folder = Paths.get(scratch);
        ARGUMENTS.addAll(Arrays.asList("-source", "8", "-target", "8", "-proc:none", "-nowarn"));
        ARGUMENTS.addAll(Arrays.asList("-XDignore.symbol.file", "-bootclasspath", library));
        ARGUMENTS.addAll(Arrays.asList("-d", Files.createDirectory(folder.resolve("out")).toString()));
        try (ZipFile zip = new ZipFile(sources)) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (entry.getName().matches("java/(util|text|io|net)/.*\\.java")) {
                    Path file = folder.resolve(entry.getName());
                    Files.createDirectories(file.getParent());
                    try (InputStream source = zip.getInputStream(entry)) {
                        Files.copy(source, file);
                    }
                    ARGUMENTS.add(file.toString());
                }
            }
        }
    }

    private static void compile() {
        ByteArrayOutputStream said = new ByteArrayOutputStream();
        if (ToolProvider.getSystemJavaCompiler().run(null, said, said, ARGUMENTS.toArray(new String[0])) != 0) {
            throw new IllegalStateException(said.toString());
        }
    }

    private static void record() {
        Map<String, String> settings = new HashMap<>();
        for (String event : Arrays.asList("ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB", "ExecutionSample")) {
            settings.put("jdk." + event + "#enabled", "true");
            settings.put("jdk." + event + "#stackTrace", "true");
        }
        settings.put("jdk.ExecutionSample#period", "1 ms");
        recording = new Recording(settings);
        recording.start();
    }

    private static String name(RecordedFrame frame) {
        return frame.getMethod().getType().getName() + "." + frame.getMethod().getName();
    }

    /** Each innermost method's total, as kind|method|weight. */
    private static void report() throws Exception {
        Path file = folder.resolve("recording.jfr");
        recording.dump(file);
        Map<String, Long> totals = new HashMap<>();
        try (RecordingFile events = new RecordingFile(file)) {
            while (events.hasMoreEvents()) {
                RecordedEvent event = events.readEvent();
                if (event.getStackTrace() == null || event.getStackTrace().getFrames().isEmpty()) {
                    continue;
                }
                List<RecordedFrame> frames = event.getStackTrace().getFrames();
                if (event.hasField("allocationSize")) {
                    long bytes = event.getLong(event.hasField("tlabSize") ? "tlabSize" : "allocationSize");
                    totals.merge("raw allocation|" + name(frames.get(0)), bytes, Long::sum);
                    frames.stream().map(Compile::name).filter(name -> !PLUMBING.matcher(name).matches()).findFirst()
                            .ifPresent(site -> totals.merge("allocation|" + site, bytes, Long::sum));
                } else {
                    totals.merge("cpu|" + name(frames.get(0)), 1L, Long::sum);
                }
            }
        }
        totals.forEach((key, weight) -> System.err.println("> " + key + "|" + weight));
    }
}
