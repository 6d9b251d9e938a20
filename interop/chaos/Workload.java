import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsSpec;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.CloseOptions.GroupMembershipOperation;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.StaleMemberEpochException;
import org.apache.kafka.common.errors.UnknownMemberIdException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The load of {@code cargo xtask chaos}. It only reports; xtask/src/chaos/audit.rs judges.
 *
 * <p>Arguments: BOOTSTRAP JOURNAL STOP_FILE PARTITIONS TOPIC... The journal's lines are:
 *
 * <pre>
 * acked PARTITION OFFSET NUMBER             the partition's producer was told where its record NUMBER is
 * assigned GROUP MEMBER PARTITION           the member has learnt that the partition is its own
 * saw GROUP PARTITION OFFSET NUMBER         a member of the group read the record
 * committed GROUP MEMBER PARTITION OFFSET   the member's commit was acknowledged
 * released GROUP MEMBER PARTITION           it is about to give the partition up, or has lost it
 * marked NUMBER                             the one commit of the group marker-NUMBER was acknowledged
 * </pre>
 *
 * Once STOP_FILE exists, it winds up and reads everything back:
 *
 * <pre>
 * kept PARTITION OFFSET NUMBER              the log holds this record
 * stored GROUP PARTITION OFFSET             the group's offset
 * found NUMBER OFFSET                       the offset of the group marker-NUMBER
 * </pre>
 *
 * Any error that a client does not expect to pass ends the process.
 */
public final class Workload {
    /** Each is named after its protocol. */
    private static final List<String> GROUPS = List.of("classic", "consumer");
    private static final Duration POLL = Duration.ofMillis(200);
    private static final long PRODUCE_PAUSE_MS = 20;
    private static final long COMMIT_PAUSE_MS = 200;
    private static final String PADDING = " " + "x".repeat(100);

    private final String bootstrap;
    private final PrintStream journal;
    private final List<String> topics;
    private final List<TopicPartition> partitions = new ArrayList<>();
    private final Map<TopicPartition, Long> acknowledged = new ConcurrentHashMap<>();
    private final Map<String, Map<TopicPartition, Long>> seen = new HashMap<>();
    private final List<Long> markers = new ArrayList<>();
    private volatile boolean writing = true;
    private volatile boolean reading = true;

    private Workload(String bootstrap, PrintStream journal, List<String> topics, int partitionCount) {
        this.bootstrap = bootstrap;
        this.journal = journal;
        this.topics = topics;
        GROUPS.forEach(group -> seen.put(group, new ConcurrentHashMap<>()));
        for (String topic : topics) {
            for (int index = 0; index < partitionCount; index++) {
                partitions.add(new TopicPartition(topic, index));
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> giveUp(error));
        var journal = new PrintStream(new FileOutputStream(args[1], true));
        List<String> topics = List.of(args).subList(4, args.length);
        new Workload(args[0], journal, topics, Integer.parseInt(args[3])).run(Path.of(args[2]));
    }

    private void run(Path stopFile) throws Exception {
        List<Thread> writers = new ArrayList<>(List.of(start(this::commitMarkers)));
        // A producer for each partition, so that one that is stuck holds up no other.
        partitions.forEach(partition -> writers.add(start(() -> produce(partition))));
        List<Thread> members = new ArrayList<>();
        for (String group : GROUPS) {
            members.add(start(() -> consume(group, "resident", () -> reading, true)));
            members.add(start(() -> comeAndGo(group, "guest")));
            members.add(start(() -> comeAndGo(group, "visitor")));
        }
        while (!Files.exists(stopFile)) {
            Thread.sleep(100);
        }
        writing = false;
        for (Thread writer : writers) {
            writer.join();
        }
        while (!seen.values().stream().allMatch(acknowledged::equals)) {
            Thread.sleep(100);
        }
        reading = false;
        for (Thread member : members) {
            member.join();
        }
        readRecordsBack();
        readCommitsBack();
    }

    private Void produce(TopicPartition partition) throws InterruptedException {
        var settings = settings();
        settings.put("enable.idempotence", true);
        settings.put("acks", "all");
        settings.put("delivery.timeout.ms", Integer.MAX_VALUE);
        settings.put("max.block.ms", Long.MAX_VALUE);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (long next = 0; writing; next++) {
                long number = next;
                var record = new ProducerRecord<String, String>(
                        partition.topic(), partition.partition(), null, number + PADDING);
                producer.send(record, (stored, error) -> {
                    if (error != null) {
                        giveUp(error);
                    }
                    note("acked", partition, stored.offset(), number);
                    acknowledged.merge(partition, stored.offset() + 1, Math::max);
                });
                Thread.sleep(PRODUCE_PAUSE_MS);
            }
        }
        return null;
    }

    private Void comeAndGo(String group, String name) throws InterruptedException {
        var random = new Random();
        for (int number = 0; reading; number++) {
            long until = System.currentTimeMillis() + 5000 + random.nextInt(30_000);
            // Once the writers have stopped, the group stays as it is.
            BooleanSupplier stays = () -> reading && (!writing || System.currentTimeMillis() < until);
            consume(group, name + "-" + number, stays, random.nextInt(5) > 0);
            Thread.sleep(random.nextInt(8000));
        }
        return null;
    }

    private Void consume(String group, String member, BooleanSupplier stays, boolean saysGoodbye)
            throws InterruptedException {
        var settings = settings();
        settings.put("group.id", group);
        settings.put("group.protocol", group);
        settings.put("client.id", group + "-" + member);
        if (group.equals("classic")) {
            settings.put("session.timeout.ms", 10_000);
            settings.put("heartbeat.interval.ms", 1000);
        }
        settings.put("max.poll.records", 10_000);
        settings.put("auto.offset.reset", "earliest");
        var consumer = consumer(settings);
        consumer.subscribe(topics, new ConsumerRebalanceListener() {
            @Override
            public void onPartitionsAssigned(Collection<TopicPartition> assigned) {
                assigned.forEach(partition -> note("assigned", group, member, partition));
            }

            @Override
            public void onPartitionsRevoked(Collection<TopicPartition> revoked) {
                revoked.forEach(partition -> note("released", group, member, partition));
            }
        });
        while (stays.getAsBoolean()) {
            try {
                var records = consumer.poll(POLL);
                noteRecords("saw " + group, records);
                var offsets = records.nextOffsets();
                offsets.forEach((partition, next) -> seen.get(group).merge(partition, next.offset(), Math::max));
                consumer.commitSync(offsets);
                offsets.forEach((partition, next) -> note("committed", group, member, partition, next.offset()));
            } catch (KafkaException e) {
                tolerate(e);
            }
            Thread.sleep(COMMIT_PAUSE_MS);
        }
        try {
            consumer.close(CloseOptions.groupMembershipOperation(
                    saysGoodbye ? GroupMembershipOperation.LEAVE_GROUP : GroupMembershipOperation.REMAIN_IN_GROUP));
        } catch (KafkaException e) {
            tolerate(e);
        }
        return null;
    }

    /** Throws `error` again, unless a member has to expect it of a rebalance or a fault. */
    private static void tolerate(KafkaException error) {
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            if (cause instanceof CommitFailedException
                    || cause instanceof RebalanceInProgressException
                    || cause instanceof RetriableException
                    || cause instanceof StaleMemberEpochException
                    || cause instanceof UnknownMemberIdException) {
                System.err.println("a member carries on after: " + error);
                return;
            }
        }
        throw error;
    }

    /** The group's next commit would hide the loss of its last. These are never overwritten. */
    private Void commitMarkers() throws InterruptedException, ExecutionException {
        try (var admin = Admin.create(settings())) {
            for (long number = 0; writing; number++) {
                var offsets = Map.of(partitions.get(0), new OffsetAndMetadata(number));
                try {
                    admin.alterConsumerGroupOffsets("marker-" + number, offsets).all().get();
                    note("marked", number);
                    markers.add(number);
                } catch (ExecutionException e) {
                    if (!(e.getCause() instanceof RetriableException)) {
                        throw e;
                    }
                    System.err.println("a marker was not acknowledged: " + e);
                }
                Thread.sleep(COMMIT_PAUSE_MS);
            }
        }
        return null;
    }

    private void readRecordsBack() {
        try (var consumer = consumer(settings())) {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
                noteRecords("kept", consumer.poll(POLL));
            }
        }
    }

    private void readCommitsBack() throws InterruptedException, ExecutionException {
        try (var admin = Admin.create(settings())) {
            for (String group : GROUPS) {
                admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get()
                        .forEach((partition, stored) -> note("stored", group, partition, stored.offset()));
            }
            Map<String, ListConsumerGroupOffsetsSpec> groups = new HashMap<>();
            markers.forEach(number -> groups.put("marker-" + number, new ListConsumerGroupOffsetsSpec()));
            var found = admin.listConsumerGroupOffsets(groups).all().get();
            for (long number : markers) {
                found.get("marker-" + number).values().forEach(it -> note("found", number, it.offset()));
            }
        }
    }

    private Map<String, Object> settings() {
        // Shorter than many faults, so that requests are sent again while the first may yet succeed.
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", bootstrap, "request.timeout.ms", 5000));
        System.getenv("CLIENT_SETTINGS").lines().map(it -> it.split("=", 2)).forEach(it -> settings.put(it[0], it[1]));
        return settings;
    }

    private static KafkaConsumer<String, String> consumer(Map<String, Object> settings) {
        settings.put("enable.auto.commit", false);
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private void noteRecords(String event, ConsumerRecords<String, String> records) {
        for (var record : records) {
            String number = record.value().replace(PADDING, "");
            note(event, record.topic() + "-" + record.partition(), record.offset(), number);
        }
    }

    private void note(String event, Object... fields) {
        StringBuilder line = new StringBuilder(event);
        for (Object field : fields) {
            line.append(' ').append(field);
        }
        journal.print(line.append('\n'));
    }

    private static Thread start(Callable<Void> task) {
        Thread thread = new Thread(() -> {
            try {
                task.call();
            } catch (Exception e) {
                giveUp(e);
            }
        });
        thread.start();
        return thread;
    }

    private static void giveUp(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
