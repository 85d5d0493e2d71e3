import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat with sessions that never end, and H2 with a table in memory. It speaks as Workload does. */
public final class Shop extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final String DATABASE = "jdbc:h2:mem:shop;DB_CLOSE_DELAY=-1";
    private static final Thread VISITOR = new Thread(Shop::browse, "visitor");
    private static volatile boolean isResting;
    private static int port;

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(System.getProperty("base"));
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "shop", new Shop()).addMapping("/*");
        tomcat.start();
        port = tomcat.getConnector().getLocalPort();
        run("create table orders(id int primary key, note varchar)");

        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "sessions" -> visit("/new", Integer.parseInt(words[1]), null);
                case "rows" -> run("insert into orders select x, repeat('n', 100) || x from system_range(1, " + words[1] + ")");
                case "load" -> VISITOR.start();
                case "rest" -> {
                    isResting = true;
                    VISITOR.join();
                }
                default -> throw new IllegalArgumentException(line);
            }
            System.err.println("> done");
        }
        System.exit(0);
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        if (request.getPathInfo().equals("/new")) {
            List<String> cart = new ArrayList<>();
            for (int item = 0; item < 40; item++) {
                cart.add("article ".repeat(30) + item);
            }
            request.getSession().setAttribute("cart", cart);
        } else {
            run("update orders set note = repeat('m', 100) where id = " + (1 + System.nanoTime() % 1000));
            response.getWriter().print(request.getSession().getAttribute("cart"));
        }
    }

    private static void browse() {
        visit("/cart", Integer.MAX_VALUE, visit("/new", 1, null));
    }

    /** Returns the last cookie. */
    private static String visit(String path, int times, String cookie) {
        String latest = null;
        for (int i = 0; i < times && !isResting; i++) {
            try {
                URI address = URI.create("http://127.0.0.1:" + port + path);
                HttpURLConnection connection = (HttpURLConnection) address.toURL().openConnection(Proxy.NO_PROXY);
                connection.setRequestProperty("Cookie", cookie == null ? "" : cookie.split(";")[0]);
                connection.getInputStream().readAllBytes();
                latest = connection.getHeaderField("Set-Cookie");
            } catch (IOException error) {
                throw new IllegalStateException(error);
            }
        }
        return latest;
    }

    private static void run(String sql) {
        try (Connection database = DriverManager.getConnection(DATABASE); Statement statement = database.createStatement()) {
            statement.execute(sql);
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }
}
