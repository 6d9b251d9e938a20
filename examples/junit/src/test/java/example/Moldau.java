package example;

import java.io.IOException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A broker for a test: on a free port, and gone with its data when closed. Needs {@code moldau} on the PATH. */
final class Moldau implements AutoCloseable {
    private static final Pattern SERVERS = Pattern.compile("\"bootstrap_servers\":\"([^\"]+)\"");

    private final Process process;
    private final String bootstrapServers;

    Moldau() throws IOException {
        process = new ProcessBuilder(
                "moldau", "serve", "--ephemeral", "--json", "--services=broker",
                "--set=listeners=PLAINTEXT://127.0.0.1:0",
                "--set=admin.listeners=",
                "--set=group.initial.rebalance.delay.ms=0")
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
        // The one line comes when the broker is ready, so there is nothing to poll.
        Matcher servers = SERVERS.matcher(String.valueOf(process.inputReader().readLine()));
        if (!servers.find()) {
            close();
            throw new IOException("Moldau did not start; its log on standard error says why");
        }
        bootstrapServers = servers.group(1);
    }

    String bootstrapServers() {
        return bootstrapServers;
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit().join();
    }
}
