import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** Tomcat answers small pages on loopback, as fast as two clients that allocate nothing can ask. */
final class Web implements Load {
    private static final int CLIENTS = 2;
    private static final byte LAST_BYTE = '$';
    private static final byte[] REQUEST = ("GET /shop/list?customer=4711&sort=price&query=red%20shoes HTTP/1.1\r\n"
            + "Host: localhost\r\nAccept: text/html\r\nAccept-Language: de, en;q=0.8\r\nCookie: theme=dark; cart=3\r\n\r\n")
            .getBytes(StandardCharsets.US_ASCII);
    private final AtomicLong requests = new AtomicLong();

    static Web start(String folder) throws LifecycleException {
        Logger.getLogger("").setLevel(Level.WARNING);
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(folder);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
        Tomcat.addServlet(tomcat.addContext("", null), "page", new Page()).addMapping("/shop/*");
        tomcat.start();
        Web web = new Web();
        for (int client = 0; client < CLIENTS; client++) {
            Load.background("client-" + client, () -> web.ask(tomcat.getConnector().getLocalPort()));
        }
        return web;
    }

    @Override
    public String answer(String[] command) {
        return Load.progress(requests.get(), System.nanoTime()).append('}').toString();
    }

    private void ask(int port) {
        byte[] answer = new byte[8192];
        try (Socket socket = new Socket(InetAddress.getByName("127.0.0.1"), port)) {
            socket.setTcpNoDelay(true);
            for (InputStream input = socket.getInputStream(); ; requests.incrementAndGet()) {
                socket.getOutputStream().write(REQUEST);
                while (answer[input.read(answer) - 1] != LAST_BYTE) {
                    // The page has come in parts.
                }
            }
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    private static final class Page extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            response.setContentType("text/html;charset=UTF-8");
            PrintWriter page = response.getWriter();
            page.printf("<html lang=%s><p>%d cookies", request.getLocale(), request.getCookies().length);
            request.getParameterMap().forEach((name, values) -> page.print("<li>" + name + ": " + values[0]));
            for (String name : Collections.list(request.getHeaderNames())) {
                page.print("<li>" + name + ": " + request.getHeader(name));
            }
            page.print((char) LAST_BYTE);
        }
    }
}
