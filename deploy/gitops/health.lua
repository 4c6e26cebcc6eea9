-- Argo CD's health check for TezSession, TezDag and TezSchedule. It reads the conditions that Flux reads too.
local status = obj.status or {}
local holds = {}
for _, condition in ipairs(status.conditions or {}) do
  holds[condition.type] = condition.status == "True"
end

local health = "Healthy"
if status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "The operator has not seen this spec yet"}
elseif holds.Stalled then
  health = "Degraded"
elseif status.reason == "Suspended" or status.reason == "SessionSuspended" then
  health = "Suspended"
elseif holds.Reconciling then
  health = "Progressing"
end
return {status = health, message = status.message or status.phase}
