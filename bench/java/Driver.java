import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs one workload until its input closes, and answers each line of input with a line of JSON.
 *
 * <pre>
 * java Driver allocate THREADS
 * java Driver service REQUESTS_PER_SECOND
 * java Driver javac JDK_8_HOME
 * java Driver h2
 * java Driver tomcat FOLDER
 * java Driver pauses
 * java Driver mapping
 * java Driver sessions MEBIBYTES
 * java Driver idle [THREADS]
 * </pre>
 */
public final class Driver {
    private Driver() {}

    public static void main(String[] arguments) throws Exception {
        // A workload that has lost a thread would pass for a slow one.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Load load = start(arguments);
        System.out.println("{}");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(load.answer(line.split(" ")));
        }
        System.exit(0);
    }

    private static Load start(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "allocate": return Allocate.start(Integer.parseInt(arguments[1]));
            case "service": return Service.start(Integer.parseInt(arguments[1]));
            case "javac": return Javac.start(arguments[1]);
            case "h2": return Database.start();
            case "tomcat": return Web.start(arguments[1]);
            case "pauses": return new Pauses();
            case "mapping": return new Mapping();
            case "sessions": return new Sessions(Integer.parseInt(arguments[1]));
            case "idle": return idle(arguments.length > 1 ? Integer.parseInt(arguments[1]) : 0);
            default: throw new IllegalArgumentException(arguments[0]);
        }
    }

    private static Load idle(int threads) {
        for (int thread = 0; thread < threads; thread++) {
            Load.background("idle-" + thread, () -> {
                for (;;) {
                    LockSupport.park();
                }
            });
        }
        return command -> "{}";
    }
}
