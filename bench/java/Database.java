import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.SplittableRandom;

/** H2 in memory: one connection updates a row, and sums and lists its neighbours, as fast as it can. */
final class Database implements Load {
    private static final int ROWS = 20_000;
    private volatile long transactions;

    static Database start() throws SQLException {
        Connection connection = DriverManager.getConnection("jdbc:h2:mem:bench;DB_CLOSE_ON_EXIT=FALSE");
        try (Statement statement = connection.createStatement()) {
            statement.execute("create table orders(id int primary key, customer int, total int, note varchar)");
            statement.execute("create index on orders(customer)");
            statement.execute("insert into orders select x, x / 10, x, 'order ' || x from system_range(0, " + ROWS + ")");
        }
        Database database = new Database();
        Load.background("database", () -> database.run(connection));
        return database;
    }

    @Override
    public String answer(String[] command) {
        return Load.progress(transactions, System.nanoTime()).append('}').toString();
    }

    private void run(Connection connection) {
        SplittableRandom random = new SplittableRandom(1);
        try (PreparedStatement update = connection.prepareStatement("update orders set total = ?, note = ? where id = ?");
                PreparedStatement sum = connection.prepareStatement("select customer, sum(total) from orders where id between ? and ? + 30 group by customer");
                PreparedStatement list = connection.prepareStatement("select upper(note) from orders where customer = ? order by total")) {
            for (long done = 1; ; done++) {
                int id = random.nextInt(ROWS);
                update.setInt(1, random.nextInt(1000));
                update.setString(2, Long.toString(random.nextLong(), 36));
                update.setInt(3, id);
                update.executeUpdate();
                sum.setInt(1, id);
                sum.setInt(2, id);
                readAll(sum);
                list.setInt(1, id / 10);
                readAll(list);
                transactions = done;
            }
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    private static void readAll(PreparedStatement query) throws SQLException {
        try (ResultSet rows = query.executeQuery()) {
            while (rows.next()) {
                rows.getString(1);
            }
        }
    }
}
