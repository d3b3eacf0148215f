// What a page shows is kept in its address, after the "#", so that a link or Back brings it back.
const address = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  // Returns the present address with some changes. An empty value removes its name.
  with(changes) {
    const kept = Object.entries({ ...address.read(), ...changes }).filter(([, value]) => (value ?? "") !== "");
    return `#${new URLSearchParams(kept)}`;
  },

  // With `replace`, as for each letter typed, Back does not stop here.
  go(changes, replace = false) {
    const target = address.with(changes);
    if (target !== address.with({})) location[replace ? "replace" : "assign"](target);
  },

  // Ties a text field to the name in the address that is its id.
  bindField(field) {
    let typing = false;
    // The address lags behind the keys, so it must not overwrite what is being typed.
    const update = () => typing || (field.value = address.read()[field.id] ?? "");
    field.oninput = () => ((typing = true), address.go({ [field.id]: field.value }, true));
    field.onblur = () => (typing = false);
    addEventListener("hashchange", update);
    update();
  },

  // For a link's click: scrolls to an element once the link's address is drawn.
  scrollOnArrival(target, id) {
    if (target.replace("#", "") === location.hash.slice(1)) byId(id).scrollIntoView();
    else address.scrollsTo = id;
  },

  // Calls `show` now and at each change, one call at a time. The body's `data-shown` says what is drawn.
  follow(show) {
    let latest = Promise.resolve(), waiting = false;
    const update = () => {
      if (waiting) return;
      waiting = true;
      latest = latest.then(async () => {
        const hash = location.hash;
        waiting = false;
        await show(address.read());
        byId(address.scrollsTo)?.scrollIntoView();
        address.scrollsTo = undefined;
        document.body.dataset.shown = hash;
      }).catch(reportError);
    };
    addEventListener("hashchange", update);
    update();
  },
};
