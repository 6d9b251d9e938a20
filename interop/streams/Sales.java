import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * A Kafka Streams application that runs until it is killed. xtask/src/interop/exactly_once/streams.rs judges it.
 *
 * <p>Arguments: BOOTSTRAP STATE_DIR REPLICAS. The values of its inputs begin with their event time.
 *
 * <pre>
 * reads   orders     ORDER        TIME ITEM
 *         payments   ORDER        TIME AMOUNT
 * writes  sales      ORDER        ITEM AMOUNT    the join of the two
 *         counts     ITEM@START   COUNT          each step of the count of an item's sales in ten seconds
 * </pre>
 */
public final class Sales {
    /** No record comes too late, so the results do not depend on the order of processing. */
    private static final Duration GRACE = Duration.ofDays(1);

    private Sales() {}

    public static void main(String[] args) {
        Properties settings = new Properties();
        settings.put("application.id", "sales");
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("replication.factor", args[2]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Every step of a count is written, so a lost or repeated one shows.
        settings.put("statestore.cache.max.bytes", 0);
        // Long enough that a kill nearly always finds a transaction open.
        settings.put("commit.interval.ms", 1000);
        settings.put("session.timeout.ms", 6000);
        settings.put("heartbeat.interval.ms", 500);

        KafkaStreams streams = new KafkaStreams(topology(), settings);
        streams.setStateListener((state, previous) -> {
            System.out.println(state);
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }

    private static Topology topology() {
        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, String> sales = input(builder, "orders").join(
                input(builder, "payments"),
                (item, amount) -> item + " " + amount,
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(1), GRACE));
        sales.to("sales");
        sales.groupBy((order, sale) -> word(sale, 0))
                .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofSeconds(10), GRACE))
                .count()
                .toStream((item, count) -> item.key() + "@" + item.window().start())
                .mapValues(count -> count.toString())
                .to("counts");
        return builder.build();
    }

    private static KStream<String, String> input(StreamsBuilder builder, String topic) {
        Consumed<String, String> byEventTime =
                Consumed.with((record, latest) -> Long.parseLong(word((String) record.value(), 0)));
        return builder.stream(topic, byEventTime).mapValues(value -> word(value, 1));
    }

    private static String word(String text, int place) {
        return text.split(" ")[place];
    }
}
