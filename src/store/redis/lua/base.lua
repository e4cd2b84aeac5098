-- The start of every script. KEYS[1] is the namespace's prefix, a hash tag. ARGV[1] is the input as JSON, which names
-- each text by its place in ARGV. The answer is the envelope as JSON, then texts. So no text is escaped or parsed.
--
-- meta                       hash: format, serial numbers, the revision, the server's run, the last sweep
-- topics                     sorted set, by the revision of their last change
-- batch-numbers, batch-names hashes: name to number and back. A removed batch's number is never used again
-- purging                    set: removed batches whose keys are still to be deleted
-- tasks:N                    hash: a head under ROW; pROW and rROW for payload and result; jROW, jROW:2 and so on for
--                            the parts of the journal; bBLOCK in place of all those for a block of finished tasks
-- packable                   set: blocks (N:BLOCK) whose tasks have all finished
-- ready:N:STARTED:LANE       sorted set of rows
-- queue-names                sorted set: each N:STARTED:LANE that has rows
-- state:N:STATE              sorted set of rows, for every other state
-- counters:ACCOUNT           hash
-- fleet, lease-lengths       sorted set of workers, by the end of their lease; a hash of how long each lasts
-- deadlines                  sorted set: delayed and waiting tasks (N:ROW) by time
-- leases:WORKER              set: the tasks that a worker holds
-- waiters:ENTRY              set: the tasks that wait on an entry
-- entry:ENTRY, entries       a string; the sorted set of the names that can be listed
-- expiries                   sorted set: entries that have waiters, by expiry
-- returns, returning:SERIAL  a list of the sets of tasks that are on their way back to their lanes
-- keys, keys:N               sorted set: the index by key; a hash from row to its member there
-- blob:HASH, blobs:N         a string; a hash from row to the blobs that it uses
-- blob-uses, unused-blobs    hash of counts; sorted set, by when they may go if no task uses them
-- blob-objects               hash: each blob's object in a bucket, or '' if it is in blob:HASH
-- blob-holds:HASH            sorted set: connections that put it and are yet to add its task, by the end of their day
-- discarded-objects          set: objects whose blob has gone, and that are still to be deleted
-- receipts:CONNECTION        hash: the last answers to calls that must not run twice, and how many have run
local call, prefix, input = redis.call, KEYS[1], cjson.decode(ARGV[1])
local null, type, unpack, tonumber, struct = cjson.null, type, unpack, tonumber, struct
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local envelope, output = { now = now }, { '' }

-- Lua itself writes numbers of more than 14 digits with an exponent.
local function digits(number)
  return string.format('%.0f', number)
end

-- unpack() fails at about 8,000 values. The step is even, so pairs stay together.
local function callInParts(command, key, values)
  if #values == 0 then return values end
  if #values <= 2000 then return call(command, key, unpack(values)) end
  local replies = {}
  for first = 1, #values, 2000 do
    local reply = call(command, key, unpack(values, first, math.min(first + 1999, #values)))
    if type(reply) == 'table' then
      for index = 1, #reply do replies[first + index - 1] = reply[index] end
    end
  end
  return replies
end

local function reply(value)
  envelope.value = value
  output[1] = cjson.encode(envelope)
  return output
end

local function textAt(place)
  return place == null and null or ARGV[place]
end

-- A call that comes again after a reconnect gets its first answer. ARGV[2..4] are connection, slot and serial number.
local function once(work)
  local key, slot, serial = prefix .. 'receipts:' .. ARGV[2], ARGV[3], tonumber(ARGV[4])
  local receipt, applied = unpack(call('HMGET', key, slot, 'applied'))
  envelope.applied = tonumber(applied) or 0
  if receipt then
    local seen, answer = cmsgpack.unpack(receipt)
    if seen >= serial then return answer end
  end
  local answer = work()
  envelope.applied = envelope.applied + 1
  call('HSET', key, slot, cmsgpack.pack(serial, answer), 'applied', digits(envelope.applied))
  call('EXPIRE', key, 7 * 86400)
  return answer
end
