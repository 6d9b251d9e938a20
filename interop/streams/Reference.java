import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.CogroupedKStream;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Reducer;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.ValueJoiner;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;

/**
 * What Kafka Streams makes of some input. A line {@code case NAME GRACE} starts a topology, and
 * {@code TOPIC KEY VALUE TIME} sends a record, with "-" for null. Each record is answered by one line
 * of its outputs, {@code KEY VALUE TIME}, with semicolons between. The same topologies are in
 * xtask/src/interop/streams/cases.rs.
 */
public final class Reference {
    private static final Serde<String> TEXT = Serdes.String();
    private static final ValueJoiner<String, String, String> PAIR = (left, right) -> left + "+" + right;
    private static final Reducer<String> JOINED = (earlier, later) -> earlier + later;
    private static final Aggregator<String, String, String> APPEND = (key, value, all) -> all + value;

    private final StreamsBuilder builder = new StreamsBuilder();
    private final Duration grace;
    private final EmitStrategy emit;

    private Reference(Duration grace, boolean isFinal) {
        this.grace = grace;
        emit = isFinal ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
    }

    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        TopologyTestDriver driver = null;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("case")) {
                if (driver != null) driver.close();
                driver = start(words[1], ms(Long.parseLong(words[2])), arguments[0]);
                continue;
            }
            driver.createInputTopic(words[0], TEXT.serializer(), TEXT.serializer())
                    .pipeInput(orNull(words[1]), orNull(words[2]), Long.parseLong(words[3]));
            var answer = new StringBuilder();
            for (var it : driver.createOutputTopic("out", TEXT.deserializer(), TEXT.deserializer()).readRecordsToList()) {
                answer.append(it.key()).append(' ').append(it.value()).append(' ').append(it.timestamp()).append(';');
            }
            System.out.println(answer);
        }
        if (driver != null) driver.close();
    }

    private static TopologyTestDriver start(String name, Duration grace, String directory) {
        var reference = new Reference(grace, name.endsWith("-final"));
        reference.results(name.replace("-final", "")).to("out");
        var settings = new Properties();
        settings.put("application.id", "reference");
        settings.put("state.dir", directory);
        settings.put("default.key.serde", TEXT.getClass());
        settings.put("default.value.serde", TEXT.getClass());
        settings.put("statestore.cache.max.bytes", 0);
        // Otherwise results that are due wait for the wall clock.
        settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
        return new TopologyTestDriver(reference.builder.build(), settings);
    }

    private KStream<String, String> results(String name) {
        var around = JoinWindows.ofTimeDifferenceAndGrace(ms(6), grace);
        var lopsided = around.before(ms(2)).after(ms(9));
        var tumbling = TimeWindows.ofSizeAndGrace(ms(10), grace);
        return switch (name) {
            case "reduce" -> group("a").reduce(JOINED).toStream();
            case "tumbling" -> flat(group("a").windowedBy(tumbling).emitStrategy(emit).reduce(JOINED, kept()));
            case "hopping" -> flat(group("a").windowedBy(tumbling.advanceBy(ms(4))).emitStrategy(emit).reduce(JOINED, kept()));
            case "sliding" -> flat(group("a").windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(ms(10), grace))
                    .emitStrategy(emit).reduce(JOINED, kept()));
            case "session" -> flat(group("a").windowedBy(SessionWindows.ofInactivityGapAndGrace(ms(5), grace))
                    .emitStrategy(emit).reduce(JOINED, kept()));
            case "cogroup" -> cogroup().aggregate(() -> "").toStream();
            case "cogroup-tumbling" -> flat(cogroup().windowedBy(tumbling).aggregate(() -> ""));
            case "table-filter" -> table("a").filter((key, value) -> foreign(value) != null).toStream();
            case "table-aggregate" -> table("a").groupBy((key, value) -> KeyValue.pair(foreign(value), value))
                    .aggregate(() -> "", APPEND, (key, value, all) -> all.replace(value, "")).toStream();
            case "streams-inner" -> stream("a").join(stream("b"), PAIR, around);
            case "streams-left" -> stream("a").leftJoin(stream("b"), PAIR, around);
            case "streams-outer" -> stream("a").outerJoin(stream("b"), PAIR, around);
            case "streams-lopsided" -> stream("a").outerJoin(stream("b"), PAIR, lopsided);
            case "table-inner" -> stream("a").join(table("b"), PAIR);
            case "table-left" -> stream("a").leftJoin(table("b"), PAIR);
            case "global-inner" -> stream("a").join(builder.<String, String>globalTable("b"), (key, value) -> foreign(value), PAIR);
            case "global-left" -> stream("a").leftJoin(builder.<String, String>globalTable("b"), (key, value) -> foreign(value), PAIR);
            case "tables-inner" -> table("a").join(table("b"), PAIR).toStream();
            case "tables-left" -> table("a").leftJoin(table("b"), PAIR).toStream();
            case "tables-outer" -> table("a").outerJoin(table("b"), PAIR).toStream();
            case "foreign-inner" -> table("a").join(table("b"), (String value) -> foreign(value), PAIR).toStream();
            case "foreign-left" -> table("a").leftJoin(table("b"), (String value) -> foreign(value), PAIR).toStream();
            default -> throw new IllegalArgumentException(name);
        };
    }

    /** By default a store may forget a window before its final result is out, and a session while it is open. */
    private static <S extends StateStore> Materialized<String, String, S> kept() {
        return Materialized.<String, String, S>with(TEXT, TEXT).withRetention(Duration.ofDays(1));
    }

    private CogroupedKStream<String, String> cogroup() {
        return group("a").cogroup(APPEND).cogroup(group("b"), (key, value, all) -> value + all);
    }

    private KStream<String, String> stream(String topic) {
        return builder.stream(topic);
    }

    private KGroupedStream<String, String> group(String topic) {
        return stream(topic).groupByKey();
    }

    private KTable<String, String> table(String topic) {
        return builder.table(topic, Materialized.as(topic));
    }

    private static KStream<String, String> flat(KTable<Windowed<String>, String> table) {
        return table.toStream((at, value) -> at.key() + "@" + at.window().start() + "/" + at.window().end());
    }

    /** A value's first letter is a key, unless it is an x. */
    private static String foreign(String value) {
        return value == null || value.startsWith("x") ? null : value.substring(0, 1);
    }

    private static String orNull(String word) {
        return word.equals("-") ? null : word;
    }

    private static Duration ms(long count) {
        return Duration.ofMillis(count);
    }
}
