import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives the Java client, in any release from 2.8 on. The contract is in ../README.md. */
public final class Driver {
    private static final Duration POLL = Duration.ofMillis(100);
    private static final PrintStream OUT =
            new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);

    private Driver() {}

    public static void main(String[] args) throws Exception {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[1]);
        if (System.getenv("LOGIN_PROTOCOL") != null) {
            addLogin(settings);
        }
        String topic = args[2];
        List<String> rest = List.of(args).subList(4, args.length);
        switch (args[0]) {
            case "produce" -> produce(settings, topic, args[3], rest);
            case "consume" -> consume(settings, topic, args[3], Integer.parseInt(rest.get(0)));
            case "transact" -> transact(settings, topic, args[3]);
            case "member" -> member(settings, topic, args[3], rest.get(0), rest.subList(1, rest.size()));
            case "nearby" -> nearby(settings, topic, args[3], Integer.parseInt(rest.get(0)));
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private static void addLogin(Properties settings) {
        settings.put("security.protocol", System.getenv("LOGIN_PROTOCOL"));
        settings.put("ssl.truststore.type", "PEM");
        settings.put("ssl.truststore.location", System.getenv("LOGIN_AUTHORITY"));
        String mechanism = System.getenv("LOGIN_MECHANISM");
        if (mechanism.isEmpty()) {
            settings.put("ssl.keystore.type", "PKCS12");
            settings.put("ssl.keystore.location", System.getenv("LOGIN_KEY") + ".p12");
            settings.put("ssl.keystore.password", "changeit");
            return;
        }
        String password = "username=\"%s\" password=\"%s\""
                .formatted(System.getenv("LOGIN_USER"), System.getenv("LOGIN_SECRET"));
        String module = switch (mechanism) {
            case "PLAIN" -> "plain.PlainLoginModule required " + password;
            case "OAUTHBEARER" -> "oauthbearer.OAuthBearerLoginModule required";
            default -> "scram.ScramLoginModule required " + password;
        };
        settings.put("sasl.mechanism", mechanism);
        settings.put("sasl.jaas.config", "org.apache.kafka.common.security." + module + ";");
        if (mechanism.equals("OAUTHBEARER")) {
            settings.put("sasl.login.callback.handler.class", GivenToken.class);
        }
    }

    private static void produce(Properties settings, String topic, String codec, List<String> headers)
            throws IOException, InterruptedException, ExecutionException {
        settings.put("compression.type", codec);
        settings.put("enable.idempotence", "true");
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            List<Future<RecordMetadata>> acknowledgements = new ArrayList<>();
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] fields = line.split("\t", 2);
                var record = new ProducerRecord<>(topic, fields[0], fields[1]);
                for (String header : headers) {
                    String[] parts = header.split("=", 2);
                    record.headers().add(parts[0], parts[1].getBytes(UTF_8));
                }
                acknowledgements.add(producer.send(record));
            }
            for (var acknowledgement : acknowledgements) {
                acknowledgement.get();
            }
        }
    }

    private static void transact(Properties settings, String topic, String id) throws IOException {
        var producing = (Properties) settings.clone();
        producing.put("transactional.id", id);
        producing.put("transaction.timeout.ms", "600000");
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        try (var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer());
                var group = consumer(settings, id)) {
            producer.initTransactions();
            producer.beginTransaction();
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] fields = line.split("\t", 2);
                if (fields.length == 2) {
                    producer.send(new ProducerRecord<>(topic, fields[0], fields[1]));
                    continue;
                }
                String[] step = line.split(" ");
                // An abort would drop the records that are not sent yet.
                producer.flush();
                switch (step[0]) {
                    case "flush" -> { }
                    case "offset" -> producer.sendOffsetsToTransaction(
                            Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(Long.parseLong(step[1]))),
                            group.groupMetadata());
                    case "commit" -> {
                        producer.commitTransaction();
                        producer.beginTransaction();
                    }
                    case "abort" -> {
                        producer.abortTransaction();
                        producer.beginTransaction();
                    }
                    default -> throw new IllegalArgumentException("unknown step " + line);
                }
                OUT.println("done");
            }
        } catch (ProducerFencedException e) {
            OUT.println("fenced");
        }
    }

    private static void consume(Properties settings, String topic, String group, int count) {
        settings.put("enable.auto.commit", "false");
        try (var consumer = consumer(settings, group)) {
            consumer.subscribe(List.of(topic));
            for (int seen = 0; seen < count; ) {
                seen += pollAndPrint(consumer);
            }
            consumer.commitSync();
        }
    }

    private static void member(Properties settings, String topic, String group, String protocol,
            List<String> instance) {
        settings.put("group.protocol", protocol);
        if (protocol.equals("classic")) {
            settings.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
            settings.put("heartbeat.interval.ms", "200");
        }
        instance.forEach(id -> settings.put("group.instance.id", id));
        Thread input = new Thread(Driver::awaitEndOfInput);
        input.setDaemon(true);
        input.start();
        try (var consumer = consumer(settings, group)) {
            consumer.subscribe(List.of(topic), new RebalancePrinter());
            while (input.isAlive()) {
                pollAndPrint(consumer);
            }
        }
    }

    private static void nearby(Properties settings, String topic, String rack, int count) {
        settings.put("client.rack", rack);
        settings.put("enable.auto.commit", "false");
        try (var consumer = consumer(settings, topic)) {
            consumer.assign(List.of(new TopicPartition(topic, 0)));
            for (int seen = 0; seen < count; ) {
                seen += pollAndPrint(consumer);
            }
            consumer.metrics().forEach((name, metric) -> {
                String node = name.tags().get("node-id");
                if (node != null && name.name().equals("incoming-byte-total")) {
                    OUT.println("received\t" + node + "\t" + ((Number) metric.metricValue()).longValue());
                }
            });
        }
    }

    private static KafkaConsumer<String, String> consumer(Properties settings, String group) {
        settings.put("group.id", group);
        settings.put("auto.offset.reset", "earliest");
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private static int pollAndPrint(KafkaConsumer<String, String> consumer) {
        var records = consumer.poll(POLL);
        for (ConsumerRecord<String, String> record : records) {
            StringJoiner headers = new StringJoiner(",");
            for (Header header : record.headers()) {
                headers.add(header.key() + "=" + new String(header.value(), UTF_8));
            }
            OUT.println(String.join("\t", "record", "" + record.partition(), "" + record.offset(),
                    record.key(), record.value(), headers.toString()));
        }
        return records.count();
    }

    private static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Vouches for any token, so that it is the broker that refuses a bad one. */
    public static final class GivenToken implements AuthenticateCallbackHandler {
        private record Token(String value, Set<String> scope, long lifetimeMs, String principalName,
                Long startTimeMs) implements OAuthBearerToken {}

        @Override
        public void handle(Callback[] callbacks) {
            long now = System.currentTimeMillis();
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerTokenCallback wanted) {
                    wanted.token(new Token(System.getenv("LOGIN_SECRET"), Set.of(), now + 3_600_000,
                            System.getenv("LOGIN_USER"), now));
                }
            }
        }

        @Override
        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {}

        @Override
        public void close() {}
    }

    private static final class RebalancePrinter implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            print("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            print("revoked", partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            print("lost", partitions);
        }

        private static void print(String event, Collection<TopicPartition> partitions) {
            StringJoiner line = new StringJoiner("\t").add(event);
            partitions.forEach(partition -> line.add("" + partition.partition()));
            OUT.println(line);
        }
    }
}
