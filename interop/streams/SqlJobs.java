import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;

/** The jobs of {@code cargo xtask bench sql}, by hand. Takes the job, the brokers, its id and a directory. */
public final class SqlJobs {
    record Ride(long id, String city, String driver, int fare, double km, boolean paid, String note) {}

    record Fare(String city, int fare) {}

    record Totals(long rides, int fares) {}

    record Rider(String name, int level) {}

    record Billed(int fare, String name) {}

    private static final ObjectMapper MAPPER = new ObjectMapper();
    private static final Serde<String> KEYS = Serdes.String();

    private SqlJobs() {}

    public static void main(String[] arguments) {
        var builder = new StreamsBuilder();
        var rides = builder.stream("rides", Consumed.with(KEYS, json(Ride.class)));
        var output = arguments[2] + "-out";
        var minute = Duration.ofMinutes(1);
        switch (arguments[0]) {
            case "filter" -> rides.filter((key, it) -> it.fare() >= 50).mapValues(it -> new Fare(it.city(), it.fare()))
                    .to(output, Produced.with(KEYS, json(Fare.class)));
            case "window" -> rides.groupByKey().windowedBy(TimeWindows.ofSizeWithNoGrace(minute))
                    .aggregate(() -> new Totals(0, 0), (key, it, all) -> new Totals(all.rides() + 1, all.fares() + it.fare()),
                            Materialized.with(KEYS, json(Totals.class)))
                    .toStream()
                    .to(output, Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, minute.toMillis()), json(Totals.class)));
            case "join" -> rides.join(builder.table("riders", Consumed.with(KEYS, json(Rider.class))),
                            (ride, rider) -> new Billed(ride.fare(), rider.name()))
                    .to(output, Produced.with(KEYS, json(Billed.class)));
            default -> throw new IllegalArgumentException(arguments[0]);
        }
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[1]);
        settings.put("application.id", arguments[2]);
        settings.put("state.dir", arguments[3]);
        settings.put("statestore.cache.max.bytes", 16 << 20);
        settings.put("commit.interval.ms", 1000);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("producer.linger.ms", 100);
        new KafkaStreams(builder.build(), settings).start();
    }

    private static <T> Serde<T> json(Class<T> type) {
        var reader = MAPPER.readerFor(type);
        var writer = MAPPER.writerFor(type);
        return Serdes.<T>serdeFrom((topic, value) -> {
            try {
                return value == null ? null : writer.writeValueAsBytes(value);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }, (topic, bytes) -> {
            try {
                return bytes == null ? null : reader.<T>readValue(bytes);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        });
    }
}
