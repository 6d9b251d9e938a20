import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.TimeWindows;

/** The jobs of {@code cargo xtask bench streams}. The contract is at the top of jobs.rs. */
public final class Jobs {
    private final StreamsBuilder builder = new StreamsBuilder();
    private final AtomicLong seen = new AtomicLong();
    private final long records;

    private Jobs(long records) {
        this.records = records;
    }

    public static void main(String[] arguments) {
        var jobs = new Jobs(Long.parseLong(arguments[4]));
        jobs.define(arguments[0], arguments[3], arguments[2] + "-out");
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[1]);
        settings.put("application.id", arguments[2]);
        settings.put("state.dir", arguments[5]);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 16 << 20);
        settings.put("commit.interval.ms", 1000);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("producer.linger.ms", 100);
        var streams = new KafkaStreams(jobs.builder.build(), settings);
        long began = System.nanoTime();
        streams.setStateListener((state, old) -> {
            if (state == KafkaStreams.State.RUNNING) System.out.println("running " + (System.nanoTime() - began) / 1e9);
        });
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(
                CloseOptions.groupMembershipOperation(
                        CloseOptions.GroupMembershipOperation.LEAVE_GROUP))));
        streams.start();
    }

    private void define(String job, String input, String output) {
        var minutes = TimeWindows.ofSizeWithNoGrace(Duration.ofMinutes(1));
        switch (job) {
            case "map" -> read(input).mapValues(it -> it.toUpperCase(Locale.ROOT)).to(output);
            case "count" -> read(input).groupByKey().count().toStream().mapValues(it -> it.toString()).to(output);
            case "latest" -> read(input).groupByKey().reduce((earlier, later) -> later);
            case "window" -> read(input).groupByKey().windowedBy(minutes)
                    .aggregate(() -> "0", (key, value, sum) -> Long.toString(Long.parseLong(sum) + value.length()))
                    .toStream((at, sum) -> at.key() + "@" + at.window().start()).to(output);
            case "join" -> read(input).join(read(input + "-too"), String::concat,
                    JoinWindows.ofTimeDifferenceWithNoGrace(Duration.ofSeconds(1))).to(output);
            default -> throw new IllegalArgumentException(job);
        }
    }

    private KStream<String, String> read(String topic) {
        return builder.<String, String>stream(topic).peek((key, value) -> {
            long count = seen.incrementAndGet();
            if (count == records / 3 || count == records) {
                var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
                System.out.println("mark " + system.getProcessCpuTime() / 1e9 + " " + System.nanoTime() / 1e9);
            }
        });
    }
}
