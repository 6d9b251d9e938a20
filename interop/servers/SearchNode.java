import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.CountDownLatch;
import org.opensearch.common.logging.LogConfigurator;
import org.opensearch.common.settings.Settings;
import org.opensearch.env.Environment;
import org.opensearch.node.InternalSettingsPreparer;
import org.opensearch.node.Node;
import org.opensearch.transport.Netty4Plugin;

/** Runs OpenSearch from its jars, until it is killed. Each argument is a setting, KEY=VALUE. */
public final class SearchNode {
    private static final String NAME = "interop";

    public static void main(String[] settings) throws Exception {
        Settings.Builder given = Settings.builder();
        Arrays.stream(settings).map(it -> it.split("=", 2)).forEach(pair -> given.put(pair[0], pair[1]));
        LogConfigurator.setNodeName(NAME);
        Environment environment =
                InternalSettingsPreparer.prepareEnvironment(given.build(), Collections.emptyMap(), null, () -> NAME);
        // Only a subclass may name plug-ins, and HTTP is one.
        try (Node node = new Node(environment, Collections.singleton(Netty4Plugin.class), false) {}) {
            node.start();
            new CountDownLatch(1).await();
        }
    }
}
