// Tells the host which formulas exceljs and SheetJS save, so that it can finish the workbook.

const { attachment, request } = require("host");

// Formulas by their text. The host repairs only those that the code wrote.
const authored = new Set();
const loaded = new Set();

function noteLoaded(formulas) {
  for (const text of formulas) loaded.add(text);
}

/** Both libraries save a loaded formula with its old value, whatever has changed since. */
function reportSaved(formulas) {
  const saved = [...new Set(formulas)];
  for (const text of saved) if (!loaded.has(text)) authored.add(text);
  const among = (group) => attachment(saved.filter((text) => group.has(text)).join("\0"));
  if (saved.length) request("workbook_saved", among(authored), attachment(""), among(loaded));
}

function watchExcelJS({ Workbook }) {
  function formulasOf(book) {
    const formulas = [];
    for (const sheet of book.worksheets) {
      sheet.eachRow((row) => row.eachCell(({ formula }) => formula && formulas.push(formula)));
    }
    return formulas;
  }

  const format = Object.getPrototypeOf(new Workbook().xlsx);
  const { load, write } = format;
  format.load = async function (...given) {
    const book = await load.apply(this, given);
    noteLoaded(formulasOf(book));
    return book;
  };
  format.write = async function (...given) {
    this.workbook.calcProperties.fullCalcOnLoad = true;
    const written = await write.apply(this, given);
    reportSaved(formulasOf(this.workbook));
    return written;
  };
}

function watchSheetJS(XLSX) {
  const formulasOf = (book) =>
    Object.values(book.Sheets ?? {})
      .flatMap((sheet) => Object.values(sheet).flat())
      .map((cell) => cell?.f)
      .filter(Boolean);

  for (const name of ["read", "readFile", "readFileSync"]) {
    const read = XLSX[name];
    XLSX[name] = (source, options) => {
      // It would drop the _xlfn. of the user's formulas, and save them broken.
      const book = read(source, { xlfn: true, ...options });
      noteLoaded(formulasOf(book));
      return book;
    };
  }
  for (const name of ["write", "writeXLSX", "writeFile", "writeFileSync", "writeFileXLSX"]) {
    const write = XLSX[name];
    XLSX[name] = (book, ...rest) => {
      const written = write(book, ...rest);
      reportSaved(formulasOf(book));
      return written;
    };
  }
}

module.exports = { watchExcelJS, watchSheetJS };
