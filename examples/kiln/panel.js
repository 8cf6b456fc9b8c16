function draw({ shelves, broken, fired, cracked }, changeButton) {
  const row = (shelf) => {
    const isBroken = broken.includes(shelf);
    const label = isBroken ? "Mend" : "Break";
    return make("tr", {},
      make("td", {}, `shelf ${shelf}`),
      make(isBroken ? "td.bad" : "td.faint", {}, isBroken ? "broken" : "sound"),
      make("td", {}, changeButton(label, { shelf, broken: !isBroken }, `${label} shelf ${shelf}`)));
  };
  return [
    note(`${count(fired, "pot")} fired, and ${cracked} cracked.`),
    table(Array.from({ length: shelves }, (_, index) => row(index + 1))),
  ];
}
