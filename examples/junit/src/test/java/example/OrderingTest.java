package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.apache.kafka.common.serialization.IntegerSerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class OrderingTest {
    private static final int RECORDS = 1000;

    @Test
    @Timeout(120)
    void theRecordsOfEachKeyArriveInOrder() throws Exception {
        try (Moldau moldau = new Moldau()) {
            Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", moldau.bootstrapServers()));
            try (Admin admin = Admin.create(settings)) {
                admin.createTopics(List.of(new NewTopic("payments", 4, (short) 1))).all().get();
            }

            Map<String, List<Integer>> sent = new HashMap<>();
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new IntegerSerializer())) {
                for (int number = 0; number < RECORDS; number++) {
                    String account = "account-" + number % 10;
                    producer.send(new ProducerRecord<>("payments", account, number));
                    sent.computeIfAbsent(account, key -> new ArrayList<>()).add(number);
                }
            }

            Map<String, List<Integer>> received = new HashMap<>();
            settings.putAll(Map.of("group.id", "ledger", "auto.offset.reset", "earliest"));
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new IntegerDeserializer())) {
                consumer.subscribe(List.of("payments"));
                for (int count = 0; count < RECORDS; ) {
                    for (var record : consumer.poll(Duration.ofSeconds(1))) {
                        received.computeIfAbsent(record.key(), key -> new ArrayList<>()).add(record.value());
                        count++;
                    }
                }
            }
            assertEquals(sent, received);
        }
    }
}
