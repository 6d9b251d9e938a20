import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsOptions;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsSpec;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The transactions of {@code cargo xtask chaos}. It only reports; xtask/src/chaos/ledger.rs judges.
 *
 * <p>Arguments: BOOTSTRAP JOURNAL STOP_FILE PARTITIONS TOPIC REQUEST_TIMEOUT_MS WRITER... A writer is a
 * series of producers that numbers its transactions. Each has records, and commits an offset for a group
 * of its own, so that no later one can hide its fate. The journal's lines begin with "txn":
 *
 * <pre>
 * began WRITER NUMBER RECORDS             before anything is sent
 * committing WRITER NUMBER                before the commit is asked for
 * committed WRITER NUMBER                 the commit was acknowledged
 * aborted WRITER NUMBER                   so was the abort, which may follow a commit that failed
 * fenced WRITER NUMBER                    a successor took its id, and it could not commit afterwards
 * abandoned WRITER NUMBER                 it is left for the coordinator to time out
 * failed WRITER NUMBER ERROR              the client threw this
 * read WRITER NUMBER RECORD PARTITION     a read_committed consumer got one of its records
 * offset WRITER NUMBER true|false         whether its group has a stable offset
 * </pre>
 *
 * Once STOP_FILE exists, it winds up, asks for every offset and reads everything again:
 *
 * <pre>
 * reread WRITER NUMBER RECORD PARTITION   a new read_committed consumer got the record
 * hanging WHAT                            this partition or group has not become stable
 * </pre>
 */
public final class Transactions {
    private static final Duration POLL = Duration.ofMillis(200);
    private static final int TRANSACTION_TIMEOUT_MS = 10_000;
    /** Far beyond the transaction timeout and any fault. */
    private static final Duration TIME_TO_SETTLE = Duration.ofSeconds(90);

    private final String bootstrap;
    private final PrintStream journal;
    private final List<TopicPartition> partitions;
    private final int requestTimeoutMs;
    private final List<String> writers;
    private final Admin admin;
    private volatile boolean writing = true;
    private volatile boolean reading = true;

    private Transactions(String[] args) throws Exception {
        bootstrap = args[0];
        journal = new PrintStream(new FileOutputStream(args[1], true));
        partitions = IntStream.range(0, Integer.parseInt(args[3]))
                .mapToObj(index -> new TopicPartition(args[4], index))
                .toList();
        requestTimeoutMs = Integer.parseInt(args[5]);
        writers = List.of(args).subList(6, args.length);
        admin = Admin.create(settings());
    }

    public static void main(String[] args) {
        System.exit(orGiveUp(() -> new Transactions(args).run(Path.of(args[2]))));
    }

    private int run(Path stopFile) throws Exception {
        var threads = Executors.newCachedThreadPool();
        var written = writers.stream()
                .map(name -> threads.submit(() -> orGiveUp(new Writer(name)::run)))
                .toList();
        var reader = consumer("read_committed");
        var read = threads.submit(() -> orGiveUp(() -> {
            while (reading) {
                read(reader, "read");
                Thread.sleep(50);
            }
            return null;
        }));
        while (!Files.exists(stopFile)) {
            Thread.sleep(100);
        }
        writing = false;
        List<String> transactions = new ArrayList<>();
        for (var writer : written) {
            transactions.addAll(writer.get());
        }
        reading = false;
        read.get();

        var ends = consumer("read_uncommitted").endOffsets(partitions);
        readUpTo(ends, reader, "read");
        readUpTo(ends, consumer("read_committed"), "reread");
        for (int from = 0; from < transactions.size(); from += 500) {
            noteOffsets(transactions.subList(from, Math.min(from + 500, transactions.size())));
        }
        return 0;
    }

    private final class Writer {
        private final String name;
        private final Random random = new Random();
        private int retiredIds;
        private KafkaProducer<String, String> producer;

        Writer(String name) {
            this.name = name;
        }

        /** Returns "WRITER NUMBER" for each transaction that it began. */
        List<String> run() throws Exception {
            List<String> transactions = new ArrayList<>();
            producer = newProducer();
            while (writing) {
                String transaction = name + " " + transactions.size();
                transactions.add(transaction);
                try {
                    transact(transaction, transactions.size());
                } catch (KafkaException | IllegalStateException error) {
                    recover(transaction, error);
                }
                // Otherwise the next transaction races this one's markers.
                if (random.nextBoolean()) {
                    Thread.sleep(random.nextInt(400));
                }
            }
            producer.close(Duration.ZERO);
            return transactions;
        }

        private void transact(String transaction, int ordinal) throws Exception {
            int records = 2 + random.nextInt(5);
            note("began", transaction, records);
            producer.beginTransaction();
            for (int record = 0; record < records - 1; record++) {
                send(producer, transaction, record);
            }
            sendOffset(transaction);
            // Counted, not rolled, so that a short run meets every ending.
            if (ordinal % 25 == 10) {
                fence(transaction, records - 1);
                return;
            }
            send(producer, transaction, records - 1);
            if (ordinal % 250 == 20) {
                note("abandoned", transaction);
                retireId();
                return;
            }
            if (random.nextInt(4) == 0) {
                producer.abortTransaction();
                note("aborted", transaction);
            } else {
                note("committing", transaction);
                producer.commitTransaction();
                note("committed", transaction);
            }
            if (random.nextInt(5) == 0) {
                noteOffsets(List.of(transaction));
            }
        }

        /** The producer goes on as if it had not been replaced. */
        private void fence(String transaction, int lastRecord) {
            var zombie = producer;
            producer = newProducer();
            try {
                // A write that fails keeps the commit from reaching the coordinator.
                if (random.nextBoolean()) {
                    send(zombie, transaction, lastRecord);
                }
                zombie.commitTransaction();
                note("committed", transaction);
            } catch (KafkaException | IllegalStateException expected) {
                note("fenced", transaction);
            } finally {
                zombie.close(Duration.ZERO);
            }
        }

        private void recover(String transaction, Throwable error) {
            System.err.println(transaction + " failed: " + error);
            while (error.getCause() != null) {
                error = error.getCause();
            }
            note("failed", transaction, error.getClass().getSimpleName());
            try {
                producer.abortTransaction();
                note("aborted", transaction);
            } catch (KafkaException | IllegalStateException fatal) {
                if (random.nextInt(3) == 0) {
                    retireId();
                } else {
                    producer.close(Duration.ZERO);
                    producer = newProducer();
                }
            }
        }

        /** No later marker of the old id can end a transaction that the brokers left hanging. */
        private void retireId() {
            producer.close(Duration.ZERO);
            retiredIds++;
            producer = newProducer();
        }

        private void send(KafkaProducer<String, String> sender, String transaction, int record) {
            var to = partitions.get(random.nextInt(partitions.size()));
            sender.send(new ProducerRecord<>(to.topic(), to.partition(), null, transaction + " " + record));
            if (random.nextInt(3) == 0) {
                sender.flush();
            }
        }

        @SuppressWarnings("removal") // The other way to name a group takes a consumer for each.
        private void sendOffset(String transaction) {
            var offsets = Map.of(partitions.get(0), new OffsetAndMetadata(1));
            producer.sendOffsetsToTransaction(offsets, new ConsumerGroupMetadata(transaction));
        }

        private KafkaProducer<String, String> newProducer() {
            var settings = settings();
            settings.put("transactional.id", name + "-" + retiredIds);
            settings.put("transaction.timeout.ms", TRANSACTION_TIMEOUT_MS);
            // Shorter than some faults, so that some commits have an unknown outcome.
            settings.put("max.block.ms", 8000);
            var fresh = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
            while (true) {
                try {
                    fresh.initTransactions();
                    return fresh;
                } catch (RetriableException e) {
                    System.err.println(name + " still waits for its producer id: " + e);
                } catch (KafkaException e) {
                    // A delayed request of an earlier producer may have fenced this one already.
                    System.err.println(name + " got no producer id: " + e);
                    fresh.close(Duration.ZERO);
                    fresh = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                }
            }
        }
    }

    /** Waits until each transaction's group has a stable offset, or certainly none. */
    private void noteOffsets(List<String> transactions) throws InterruptedException, ExecutionException {
        var partition = partitions.get(0);
        Map<String, ListConsumerGroupOffsetsSpec> unstable = new HashMap<>();
        for (String group : transactions) {
            unstable.put(group, new ListConsumerGroupOffsetsSpec().topicPartitions(List.of(partition)));
        }
        var options = new ListConsumerGroupOffsetsOptions().requireStable(true);
        for (var deadline = Instant.now().plus(TIME_TO_SETTLE); Instant.now().isBefore(deadline); ) {
            try {
                admin.listConsumerGroupOffsets(Map.copyOf(unstable), options).all().get().forEach((group, found) -> {
                    // Admin leaves out a partition that is unstable, and maps one without an offset to null.
                    if (found.containsKey(partition)) {
                        note("offset", group, found.get(partition) != null);
                        unstable.remove(group);
                    }
                });
            } catch (ExecutionException e) {
                if (!(e.getCause() instanceof RetriableException)) {
                    throw e;
                }
            }
            if (unstable.isEmpty()) {
                return;
            }
            Thread.sleep(50);
        }
        unstable.keySet().forEach(group -> note("hanging", "the offset of", group));
    }

    private void readUpTo(Map<TopicPartition, Long> ends, KafkaConsumer<String, String> reader, String event) {
        var deadline = Instant.now().plus(TIME_TO_SETTLE);
        for (var partition : partitions) {
            while (reader.position(partition) < ends.get(partition)) {
                if (Instant.now().isAfter(deadline)) {
                    note("hanging", partition, "at", reader.position(partition), "of", ends.get(partition));
                    return;
                }
                read(reader, event);
            }
        }
    }

    private void read(KafkaConsumer<String, String> reader, String event) {
        for (var record : reader.poll(POLL)) {
            // The others are another process's, which may stop later.
            if (writers.contains(record.value().split(" ")[0])) {
                note(event, record.value(), record.partition());
            }
        }
    }

    private KafkaConsumer<String, String> consumer(String isolationLevel) {
        var settings = settings();
        settings.put("isolation.level", isolationLevel);
        settings.put("auto.offset.reset", "none");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.assign(partitions);
        partitions.forEach(partition -> consumer.seek(partition, 0));
        return consumer;
    }

    private Map<String, Object> settings() {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", bootstrap, "request.timeout.ms", requestTimeoutMs));
        System.getenv("CLIENT_SETTINGS").lines().map(it -> it.split("=", 2)).forEach(it -> settings.put(it[0], it[1]));
        return settings;
    }

    private void note(Object... fields) {
        journal.print(Arrays.stream(fields).map(String::valueOf).collect(Collectors.joining(" ", "txn ", "\n")));
    }

    private static <T> T orGiveUp(Callable<T> task) {
        try {
            return task.call();
        } catch (Exception error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            throw new AssertionError(error);
        }
    }
}
