-- Whatever puts tasks back in their lanes: a time, a changed entry, a lease's end. One script returns a bounded number.
-- The rest stay in the backlog, and `envelope.more` asks the caller to go on; failing that, the next sweep does.
local allowance = 1000

local function taskOf(id)
  local number, row = id:match('^(%d+):(%d+)$')
  local batch = batchNumbered(number)
  return batch, row, batch and headOf(batch, row)
end

local function requeue(batch, row, head, crashed)
  index(batch, row, head, false)
  head.started = head.started or head.state == 'leased'
  head.state, head.crashed, head.entry = 'ready', crashed, false
  index(batch, row, head, true)
end

local function workOffBacklog()
  while true do
    local packed = call('LINDEX', prefix .. 'returns', 0)
    if not packed then return end
    if allowance <= 0 then envelope.more = true; return end
    local key, state, owner, crashed = cmsgpack.unpack(packed)
    local ids = call('SPOP', key, allowance)
    for _, id in ipairs(ids) do
      local batch, row, head = taskOf(id)
      if head and head.state == state and (head.entry or head.worker) == owner then
        requeue(batch, row, head, crashed)
      end
    end
    if #ids < allowance then call('LPOP', prefix .. 'returns') end
    allowance = allowance - #ids
  end
end

-- Returns the tasks of a set, as far as they are still in that state under that worker or entry.
local function returnAll(key, state, owner, crashed)
  flushMembers(key)
  if call('EXISTS', key) == 0 then return end
  local returning = prefix .. 'returning:' .. digits(call('HINCRBY', prefix .. 'meta', 'returning', 1))
  call('RENAME', key, returning)
  call('RPUSH', prefix .. 'returns', cmsgpack.pack(returning, state, owner, crashed))
  workOffBacklog()
end

local function wakeWaiters(entry)
  call('ZREM', prefix .. 'expiries', entry)
  returnAll(prefix .. 'waiters:' .. entry, 'waiting', entry, false)
end

local function dismiss(worker, crashed)
  call('ZREM', prefix .. 'fleet', worker)
  call('HDEL', prefix .. 'lease-lengths', worker)
  returnAll(prefix .. 'leases:' .. worker, 'leased', worker, crashed)
end

local function dueIn(name, time)
  local due = call('ZRANGEBYSCORE', prefix .. name, '-inf', digits(time), 'LIMIT', 0, 500)
  if #due == 500 then envelope.more = true end
  return due
end

local function wakeDue()
  workOffBacklog()
  for _, entry in ipairs(dueIn('expiries', now)) do wakeWaiters(entry) end
  for _, id in ipairs(dueIn('deadlines', now)) do
    local batch, row, head = taskOf(id)
    setMember(prefix .. 'deadlines', id, false)
    if head and (head.state == 'delayed' or head.state == 'waiting') then requeue(batch, row, head, false) end
  end
end

local function readEntry(entry)
  return call('GET', prefix .. 'entry:' .. entry) or null
end

local function watchExpiry(entry)
  local expiry = call('PEXPIRETIME', prefix .. 'entry:' .. entry)
  if expiry > 0 then call('ZADD', prefix .. 'expiries', digits(expiry + 1), entry)
  elseif expiry == -1 then call('ZREM', prefix .. 'expiries', entry) end
end

-- A write takes five places in `input.writes`: the entry, the value, its expiry, its topic and whether it is unlisted.
local WRITE_SIZE, writes, entriesKey, written = 5, input.writes, prefix .. 'entries', {}
-- While true, no entry that is to be written has waiters, and none that is to be deleted was there at the start.
local undisturbed = false

-- Asks once what `writeEntry` would otherwise ask for each.
local function surveyWrites()
  if #writes == 0 or #writes > 2000 * WRITE_SIZE then return end
  local keys, entryStart, waitersStart = {}, prefix .. 'entry:', prefix .. 'waiters:'
  for at = 1, #writes, WRITE_SIZE do
    keys[#keys + 1] = (writes[at + 1] == null and entryStart or waitersStart) .. writes[at]
  end
  undisturbed = call('EXISTS', unpack(keys)) == 0
end

-- Every waiter saw what the entry last held, even if that has expired since, so a change wakes them all.
local function writeEntry(entry, place, expiresAt, topic, isUnlisted)
  if topic then topics[topic] = true end
  if undisturbed and place == null and not written[entry] then return end
  written[entry] = true
  local key, value = prefix .. 'entry:' .. entry, textAt(place)
  if expiresAt and tonumber(expiresAt) <= now then value = null end
  if value == null and call('DEL', key) == 0 then return end
  local waiters = not undisturbed and prefix .. 'waiters:' .. entry
  local watched = waiters and (pendingMembers[waiters] or call('EXISTS', waiters) == 1)
  local changed = watched and (value == null or readEntry(entry) ~= value)
  if value ~= null then
    if expiresAt then call('SET', key, value, 'PXAT', expiresAt) else call('SET', key, value) end
  end
  if value == null or not isUnlisted then setMember(entriesKey, entry, value ~= null and '0') end
  if changed then wakeWaiters(entry) elseif watched then watchExpiry(entry) end
end

-- Makes the writes between two places of `input.writes`, or all of them.
local function writeAll(after, last)
  for at = (after or 0) + 1, last or #writes, WRITE_SIZE do
    writeEntry(writes[at], writes[at + 1], writes[at + 2], writes[at + 3], writes[at + 4])
  end
end

local function holds(expected)
  return readEntry(expected.entry) == textAt(expected.value)
end

local function allHold(expectations)
  if not expectations then return true end
  for _, expected in ipairs(expectations) do
    if not holds(expected) then return false end
  end
  return true
end

-- Puts a task that is in no state into the one that a move names.
local function enter(batch, row, head, move)
  local state, entry = move.to, false
  if state == 'waiting' then
    if holds(move.on) then entry = move.on.entry else state = 'ready' end
  end
  if entry then
    undisturbed = false
    -- Those who waited on a value that has just expired must not take this task with them.
    if move.on.value == null and call('ZSCORE', prefix .. 'expiries', entry) then wakeWaiters(entry) end
    watchExpiry(entry)
  end
  head.state, head.lane, head.entry = state, move.lane or head.lane, entry
  head.started, head.crashed = not move.fresh, false
  index(batch, row, head, true)
  if move.deadline and state ~= 'ready' then
    setMember(prefix .. 'deadlines', batch.number .. ':' .. row, move.deadline)
  end
end
