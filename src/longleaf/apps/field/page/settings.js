// What Longleaf wrote into the page, and the small things that the phone remembers beside the notebook.
export const settings = JSON.parse(document.getElementById("settings").textContent);

// Several apps may share a host, each in a folder and with a notebook of its own.
export const home = `longleaf:${new URL(".", location.href).pathname}`;

export const recall = (name, otherwise) => JSON.parse(localStorage.getItem(`${home}:${name}`)) ?? otherwise;
export const remember = (name, value) => localStorage.setItem(`${home}:${name}`, JSON.stringify(value));
