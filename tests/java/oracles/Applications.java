package oracles;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.StringReader;
import java.lang.reflect.Field;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.oozie.CoordinatorJobBean;
import org.apache.oozie.WorkflowActionBean;
import org.apache.oozie.WorkflowJobBean;
import org.apache.oozie.action.hadoop.JavaActionExecutor;
import org.apache.oozie.client.OozieClient;
import org.apache.oozie.command.coord.CoordMaterializeTransitionXCommand;
import org.apache.oozie.command.coord.CoordSubmitXCommand;
import org.apache.oozie.command.wf.ActionXCommand.ActionExecutorContext;
import org.apache.oozie.command.wf.SubmitXCommand;
import org.apache.oozie.coord.CoordELEvaluator;
import org.apache.oozie.coord.CoordELFunctions;
import org.apache.oozie.dependency.FSURIHandler;
import org.apache.oozie.service.Services;
import org.apache.oozie.util.DateUtils;
import org.apache.oozie.util.ELEvaluator;
import org.apache.oozie.util.XConfiguration;
import org.apache.oozie.util.XmlUtils;
import org.apache.oozie.workflow.lite.ActionNodeDef;
import org.apache.oozie.workflow.lite.LiteWorkflowApp;
import org.apache.oozie.workflow.lite.NodeDef;
import org.jdom.Element;

/**
 * Submits applications to Oozie's own commands, which have no database and no cluster here.
 * Arguments: a file for the answers, and one with a list of each job's properties.
 */
public final class Applications {
  private static final int MOST_TIMES = 30;
  private static final List<String> SERVICES = List.of("Scheduler", "MetricsInstrumentation", "MemoryLocks", "UUID",
      "EL", "UserGroupInformation", "HadoopAccessor", "JobsConcurrency", "URIHandler", "DagXLogInfo", "Schema",
      "LiteWorkflowApp", "DBLiteWorkflowStore", "Action", "CallableQueue");

  /** With this, each dataset's instance is there, and no file system is asked. */
  public static final class AllThere extends FSURIHandler {
    @Override
    public Context getContext(URI uri, Configuration conf, String user, boolean isReadOnly) {
      return new Context(conf, user) {};
    }

    @Override
    public boolean exists(URI uri, Context context) {
      return true;
    }

    @Override
    public boolean exists(URI uri, Configuration conf, String user) {
      return true;
    }
  }

  private static final class Materializer extends CoordMaterializeTransitionXCommand {
    Materializer(CoordinatorJobBean job) {
      super(job, 0, job.getStartTime(), job.getEndTime());
    }

    String actions() throws Exception {
      return materializeActions(true);
    }
  }

  private Applications() {}

  public static void main(String[] arguments) throws Exception {
    // Oozie's threads would keep this JVM alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    // A server has loaded this class, which tells Hadoop the old names of MapReduce's settings.
    new JobConf();
    Services services = new Services();
    Configuration site = services.getConf();
    site.setStrings("oozie.services",
        SERVICES.stream().map(name -> "org.apache.oozie.service." + name + "Service").toArray(String[]::new));
    site.set("oozie.service.HadoopAccessorService.supported.filesystems", "*");
    site.set("oozie.service.URIHandlerService.uri.handlers", AllThere.class.getName());
    site.set("oozie.service.URIHandlerService.uri.handler.default", AllThere.class.getName());
    services.init();
    ObjectMapper json = new ObjectMapper();
    List<Object> answers = new ArrayList<>();
    for (JsonNode given : json.readTree(new File(arguments[1]))) {
      XConfiguration sent = new XConfiguration();
      given.fields().forEachRemaining(property -> sent.set(property.getKey(), property.getValue().asText()));
      site.set(DateUtils.OOZIE_PROCESSING_TIMEZONE_KEY, sent.get("processingZone", "UTC"));
      DateUtils.setConf(site);
      // Oozie's client sends the properties as XML.
      Configuration job = new XConfiguration(new StringReader(sent.toXmlString()));
      try {
        answers.add(job.get(OozieClient.COORDINATOR_APP_PATH) == null ? workflow(job) : coordinator(job));
      } catch (Exception | LinkageError e) {
        answers.add(e.toString());
      }
    }
    json.writeValue(new File(arguments[0]), answers);
    System.exit(0);
  }

  /** For each of its first times: that time, the timeout, what it waits for, and what its workflow is given. */
  private static List<Object> coordinator(Configuration job) throws Exception {
    int[] timeout = {0};
    String actions = new CoordSubmitXCommand(true, job) {
      @Override
      protected void loadState() {
        coordJob = new CoordinatorJobBean();
        setJob(coordJob);
      }

      @Override
      protected String getDryRun(CoordinatorJobBean bean) throws Exception {
        bean.setMatThrottling(MOST_TIMES);
        timeout[0] = bean.getTimeout();
        return new Materializer(bean).actions();
      }
    }.call();
    List<Object> runs = new ArrayList<>();
    for (String text : Stream.of(actions.split("action for new instance")).skip(1).toList()) {
      Element action = XmlUtils.parseXml(text);
      Element call = child(child(action, "action"), "workflow");
      ELEvaluator evaluator = CoordELEvaluator.createDataEvaluator(action, job, "id");
      for (Element property : children(child(call, "configuration"))) {
        child(property, "value").setText(CoordELFunctions.evalAndWrap(evaluator, child(property, "value").getText()));
      }
      List<String> inputs = new ArrayList<>();
      for (Element event : children(child(action, "input-events"))) {
        inputs.add(child(event, "uris") == null ? "" : child(event, "uris").getTextTrim());
      }
      runs.add(Map.of("time", DateUtils.parseDateOozieTZ(action.getAttributeValue("action-nominal-time")).getTime(),
          "timeout", timeout[0], "inputs", inputs, "given", settings(child(call, "configuration"))));
    }
    return runs;
  }

  /** Each action's final settings and arguments, by its name. */
  private static Map<String, Object> workflow(Configuration job) throws Exception {
    SubmitXCommand submit = new SubmitXCommand(job);
    submit.call();
    Field toStore = SubmitXCommand.class.getDeclaredField("insertList");
    toStore.setAccessible(true);
    List<?> beans = (List<?>) toStore.get(submit);
    WorkflowJobBean workflow = (WorkflowJobBean) beans.get(beans.size() - 1);
    Map<String, Object> actions = new TreeMap<>();
    for (NodeDef node : ((LiteWorkflowApp) workflow.getWorkflowInstance().getApp()).getNodeDefs()) {
      if (node instanceof ActionNodeDef) {
        ActionExecutorContext context = new ActionExecutorContext(workflow, new WorkflowActionBean());
        Element body =
            XmlUtils.parseXml(context.getELEvaluator().evaluate(XmlUtils.removeComments(node.getConf()), String.class));
        Configuration conf = new XConfiguration();
        JavaActionExecutor.parseJobXmlAndConfiguration(context, body, new Path(workflow.getAppPath()), conf);
        List<String> args =
            children(body).stream().filter(it -> it.getName().equals("arg")).map(Element::getTextTrim).toList();
        actions.put(node.getName(), Map.of("config", entries(conf), "args", args));
      }
    }
    return actions;
  }

  private static Map<String, String> settings(Element configuration) throws Exception {
    return configuration == null ? Map.of()
        : entries(new XConfiguration(new StringReader(XmlUtils.prettyPrint(configuration).toString())));
  }

  private static Map<String, String> entries(Configuration conf) {
    Map<String, String> entries = new TreeMap<>();
    conf.forEach(entry -> entries.put(entry.getKey(), entry.getValue()));
    return entries;
  }

  private static Element child(Element parent, String name) {
    return parent.getChild(name, parent.getNamespace());
  }

  private static List<Element> children(Element parent) {
    List<?> all = parent == null ? List.of() : parent.getChildren();
    return all.stream().map(Element.class::cast).toList();
  }
}
