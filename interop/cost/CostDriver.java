import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** What the Java client spends on records. The contract is in ../README.md. */
public final class CostDriver {
    private record Work(String topic, int size, long records, int laps) {}

    private CostDriver() {}

    public static void main(String[] args) {
        var work = new Work(args[2], Integer.parseInt(args[3]), Long.parseLong(args[4]), Integer.parseInt(args[5]));
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[1]);
        for (String setting : List.of(args).subList(6, args.length)) {
            String[] parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        switch (args[0]) {
            case "produce" -> produce(settings, work);
            case "consume" -> consume(settings, work);
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private static void produce(Properties settings, Work work) {
        byte[] value = new byte[work.size];
        Arrays.fill(value, (byte) 'x');
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (int lap = 0; lap < work.laps; lap++) {
                for (long sent = 0; sent < work.records; sent++) {
                    producer.send(new ProducerRecord<>(work.topic, value), CostDriver::stopAtFailure);
                }
                producer.flush();
                printCpuSeconds();
            }
        }
    }

    private static void stopAtFailure(RecordMetadata stored, Exception failure) {
        if (failure != null) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    /** Takes values as buffers, which spares the client a copy of each. */
    private static void consume(Properties settings, Work work) {
        try (var consumer = new KafkaConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer())) {
            var partitions = List.of(new TopicPartition(work.topic, 0));
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            for (long read = 0; read < work.records * work.laps; ) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    if (record.offset() != read || record.value().remaining() != work.size) {
                        throw new IllegalStateException("bad record " + read);
                    }
                    if (++read % work.records == 0) {
                        printCpuSeconds();
                    }
                }
            }
        }
    }

    private static void printCpuSeconds() {
        System.out.println(ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e9);
    }
}
