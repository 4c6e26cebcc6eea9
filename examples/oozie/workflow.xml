<!-- docs/oozie.md shows how to import and run this. -->
<workflow-app name="check-days" xmlns="uri:oozie:workflow:0.5">
  <parameters>
    <property><name>folder</name><value>days</value></property>
  </parameters>
  <start to="pick"/>
  <action name="pick">
    <java>
      <main-class>com.example.PickDay</main-class>
      <arg>${folder}</arg>
      <capture-output/>
    </java>
    <ok to="is-ready"/>
    <error to="fail"/>
  </action>
  <decision name="is-ready">
    <switch>
      <case to="end">${wf:actionData('pick')['ready'] eq 'true'}</case>
      <default to="no-day"/>
    </switch>
  </decision>
  <kill name="no-day"><message>There is no day in ${folder}</message></kill>
  <kill name="fail"><message>${wf:lastErrorNode()} failed: ${wf:errorMessage(wf:lastErrorNode())}</message></kill>
  <end name="end"/>
</workflow-app>
