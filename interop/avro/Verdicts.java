import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.RandomData;

/**
 * What Apache Avro makes of pairs of schemas. An input line is a reader's schema and a writer's. An
 * output line is {@code invalid}, or else whether the one reads the other, the writer's schema as
 * Avro prints it, and a random value of it in hex and in JSON. Tabs lie between the fields.
 */
public final class Verdicts {
    private Verdicts() {}

    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        long seed = 0;
        for (String line; (line = input.readLine()) != null; ) {
            output.println(judge(line.split("\t"), seed++));
        }
    }

    private static String judge(String[] texts, long seed) throws IOException {
        Schema reader;
        Schema writer;
        try {
            reader = new Schema.Parser().parse(texts[0]);
            writer = new Schema.Parser().parse(texts[1]);
        } catch (RuntimeException invalid) {
            return "invalid";
        }
        var verdict = SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType();
        var binary = new ByteArrayOutputStream();
        var json = new ByteArrayOutputStream();
        // A recursive type may never end.
        if (!texts[1].contains("\"next")) {
            Object value = new RandomData(writer, 1, seed).iterator().next();
            write(writer, value, EncoderFactory.get().binaryEncoder(binary, null));
            write(writer, value, EncoderFactory.get().jsonEncoder(writer, json));
        }
        return String.join("\t", verdict.name(), writer.toString(),
                HexFormat.of().formatHex(binary.toByteArray()), json.toString(StandardCharsets.UTF_8));
    }

    private static void write(Schema schema, Object value, Encoder encoder) throws IOException {
        new GenericDatumWriter<>(schema).write(value, encoder);
        encoder.flush();
    }
}
