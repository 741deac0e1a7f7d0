// A draft's images, which are too large for sessionStorage. That holds only their ticket.
const KEPT_MILLISECONDS = 24 * 3600 * 1000;

function done(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

let opened;

async function store() {
  if (!opened) {
    const opening = indexedDB.open("ketch");
    opening.onupgradeneeded = () => opening.result.createObjectStore("images");
    opened = done(opening);
  }
  return (await opened).transaction("images", "readwrite").objectStore("images");
}

// A ticket is a time, so that those of tabs that were closed can be dropped.
export const newTicket = () => Date.now() + Math.random();

export async function shelve(ticket, files) {
  const images = await store();
  images.delete(IDBKeyRange.upperBound(Date.now() - KEPT_MILLISECONDS));
  await done(files.length ? images.put(files, ticket) : images.delete(ticket));
}

export const shelved = async (ticket) => (await done((await store()).get(ticket))) ?? [];
