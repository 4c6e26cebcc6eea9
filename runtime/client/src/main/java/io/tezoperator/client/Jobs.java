package io.tezoperator.client;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.ClusterMetrics;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskTrackerInfo;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.v2.util.MRApps;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.mapreduce.client.ResourceMgrDelegate;
import org.apache.tez.mapreduce.client.YARNRunner;

/** MapReduce's client protocol. Tez's own runner turns a job into a DAG, and this adds what that leaves out. */
final class Jobs extends YARNRunner {
  private static final int REMEMBERED = 100;
  /** A program may ask about its job through another client than the one that submitted it. */
  private static final Map<JobID, SubmittedJob> SUBMITTED = new LinkedHashMap<>();

  private final Configuration conf;
  private final ResourceMgrDelegate yarn;
  private final Map<JobID, SubmittedJob> own = new ConcurrentHashMap<>();

  Jobs(Configuration conf) {
    this(conf, new ResourceMgrDelegate(new YarnConfiguration(conf)));
  }

  private Jobs(Configuration conf, ResourceMgrDelegate yarn) {
    super(conf, yarn);
    this.conf = conf;
    this.yarn = yarn;
  }

  /** Hadoop's default is in /tmp of the default file system, which may be this pod's own. */
  @Override
  public String getStagingAreaDir() throws IOException, InterruptedException {
    String ofTez = new TezConfiguration(conf).get(TezConfiguration.TEZ_AM_STAGING_DIR);
    String chosen = conf.get(MRJobConfig.MR_AM_STAGING_DIR, MRJobConfig.DEFAULT_MR_AM_STAGING_DIR);
    if (ofTez == null || !chosen.equals(MRJobConfig.DEFAULT_MR_AM_STAGING_DIR)
        || !FileSystem.getDefaultUri(conf).getScheme().equals("file")) {
      return super.getStagingAreaDir();
    }
    return new Path(ofTez, UserGroupInformation.getCurrentUser().getShortUserName() + "/.staging").toString();
  }

  @Override
  public JobStatus submitJob(JobID id, String folder, Credentials tokens) throws IOException, InterruptedException {
    // Tez's runner reads its settings when it is made, and knows one job only.
    YARNRunner runner = new YARNRunner(JobSettings.forTez(conf, new Path(folder)), yarn);
    SubmittedJob job = new SubmittedJob(runner, runner.submitJob(id, folder, tokens));
    own.put(id, job);
    synchronized (SUBMITTED) {
      SUBMITTED.put(id, job);
      if (SUBMITTED.size() > REMEMBERED) {
        SUBMITTED.remove(SUBMITTED.keySet().iterator().next());
      }
    }
    job.start();
    return job.status();
  }

  @Override
  public JobStatus getJobStatus(JobID id) throws IOException {
    SubmittedJob job = find(id);
    if (job != null) {
      return job.status();
    }
    try (YarnClient client = YarnClient.createYarnClient()) {
      client.init(new YarnConfiguration(conf));
      client.start();
      ApplicationReport report = client.getApplicationReport(TypeConverter.toYarn(id).getAppId());
      return TypeConverter.fromYarn(report, MRApps.getJobFile(conf, report.getUser(), id));
    } catch (ApplicationNotFoundException e) {
      return null;
    } catch (YarnException e) {
      throw new IOException(e);
    }
  }

  /** Null stands for counters that are not to be had, as with a job that YARN has forgotten. */
  @Override
  public Counters getJobCounters(JobID id) throws IOException {
    SubmittedJob job = find(id);
    return job == null ? null : job.counters();
  }

  @Override
  public void killJob(JobID id) throws IOException {
    SubmittedJob job = find(id);
    try {
      if (job == null || !job.killInOrder()) {
        yarn.killApplication(TypeConverter.toYarn(id).getAppId());
      }
    } catch (YarnException | TezException e) {
      throw new IOException(e);
    }
  }

  /** Programs size themselves by this, as Hadoop's `sort` does. A job has no workers yet, so it is told of one node. */
  @Override
  public ClusterMetrics getClusterMetrics() {
    // The slots for maps and for reduces are those that YARN reports for each node.
    return new ClusterMetrics(0, 0, 0, 0, 0, 0, 10, 2, 0, 1, 0, 0);
  }

  @Override
  public TaskTrackerInfo[] getActiveTrackers() {
    return new TaskTrackerInfo[] {new TaskTrackerInfo("tez-operator")};
  }

  private SubmittedJob find(JobID id) {
    synchronized (SUBMITTED) {
      return own.getOrDefault(id, SUBMITTED.get(id));
    }
  }
}
