import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** Stands between a client and a test's own Redis, to lose a reply to a command that has run. */
export async function startProxy(firstPort: number) {
  let port = firstPort;
  const sockets = new Set<Socket>();
  let losing: { marker: string; onLost: () => Promise<unknown> } | undefined;
  let paused: Promise<unknown> = Promise.resolve();
  const server = createServer(async (client) => {
    sockets.add(client.on('error', () => {}));
    await paused;
    const upstream = connect(port, '127.0.0.1');
    sockets.add(upstream.on('error', () => {}));
    let doomed: typeof losing;
    client.on('data', (data) => {
      if (losing && data.includes(losing.marker)) [doomed, losing] = [losing, undefined];
      upstream.write(data);
    });
    upstream.on('data', (data) => {
      if (!doomed) return void client.write(data);
      paused = doomed.onLost();
      upstream.destroy();
    });
    client.on('close', () => upstream.destroy());
    upstream.on('close', () => client.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** As when a name comes to mean another server: open connections stay where they are. */
    pointAt(next: number) {
      port = next;
    },
    /** Cuts the connection after the next command that holds `marker`, until `onLost` has finished. */
    loseReplyTo(marker: string, onLost: () => Promise<unknown> = async () => {}) {
      losing = { marker, onLost };
    },
  };
}
