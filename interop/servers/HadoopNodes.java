import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs HDFS until it is killed. The arguments are DIRECTORY RPC_PORT WEB_PORT. */
public final class HadoopNodes {
    public static void main(String[] args) throws Exception {
        Path home = Path.of(args[0]);
        HdfsConfiguration settings = new HdfsConfiguration();
        settings.set(MiniDFSCluster.HDFS_MINIDFS_BASEDIR, home.toString());
        MiniDFSCluster.Builder nodes = new MiniDFSCluster.Builder(settings);
        // After a kill, it has to come back with its files.
        nodes.format(Files.notExists(home));
        nodes.nameNodePort(Integer.parseInt(args[1]));
        nodes.nameNodeHttpPort(Integer.parseInt(args[2]));
        try (MiniDFSCluster running = nodes.build()) {
            running.waitClusterUp();
            new CountDownLatch(1).await();
        }
    }
}
