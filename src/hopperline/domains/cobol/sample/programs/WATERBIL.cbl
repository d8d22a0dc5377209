       IDENTIFICATION DIVISION.
       PROGRAM-ID. WATERBIL.
      * Water and sewerage charges for one metered property.
      * Readings are cubic metres. Some water never reaches the sewer,
      * so homes pay sewerage on nine tenths of what they draw.
      * A suspected leak is flagged for a visit and billed as read.

       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  PRICE-LIST.
           05  PRICE-FRESH     PIC 9V9(4) VALUE 1.6420.
           05  PRICE-SEWER     PIC 9V9(4) VALUE 1.9075.
           05  CAP-PER-DAY     PIC 9V99   VALUE 1.15.
      * Cubic metres in the billing period.
       01  VOLUMES.
           05  DRAWN           PIC 9(5).
           05  RETURNED        PIC 9(5)V9.

       LINKAGE SECTION.
           COPY METERREC.
       01  WATER-BILL.
           05  BILL-ACCOUNT    PIC 9(9).
           05  BILL-DRAINAGE   PIC X.
               88  ON-MAINS    VALUE 'M'.
               88  SEPTIC-TANK VALUE 'S'.
           05  BILL-AMOUNT     PIC 9(6)V99.
      *    Set when the volume is over three times the usual use.
           05  BILL-LEAK-FLAG  PIC X.
               88  LEAK-LIKELY VALUE 'Y'.
               88  USAGE-USUAL VALUE 'N'.
           05  BILL-PERIOD.
               10  BILL-YEAR   PIC 9(4).
               10  BILL-HALF   PIC 9.

       PROCEDURE DIVISION USING METER-READING WATER-BILL.
       BILL-PROPERTY.
           PERFORM MEASURE-SUPPLY THRU PRICE-VOLUMES
           GOBACK.
       MEASURE-SUPPLY.
           COMPUTE DRAWN = FUNCTION MOD
               (MTR-CURRENT - MTR-PREVIOUS, 100000)
           IF DRAWN > 3 * MTR-DAILY-AVERAGE * MTR-DAYS
               SET LEAK-LIKELY TO TRUE
           ELSE SET USAGE-USUAL TO TRUE.
       MEASURE-WASTE.
           EVALUATE TRUE
               WHEN SEPTIC-TANK   MOVE 0 TO RETURNED
               WHEN MTR-BUSINESS  MOVE DRAWN TO RETURNED
               WHEN OTHER         COMPUTE RETURNED = DRAWN * 0.9
           END-EVALUATE.
       PRICE-VOLUMES.
           COMPUTE BILL-AMOUNT ROUNDED =
               DRAWN * PRICE-FRESH + RETURNED * PRICE-SEWER
           IF MTR-LOW-INCOME AND BILL-AMOUNT > CAP-PER-DAY * MTR-DAYS
               COMPUTE BILL-AMOUNT = CAP-PER-DAY * MTR-DAYS.
