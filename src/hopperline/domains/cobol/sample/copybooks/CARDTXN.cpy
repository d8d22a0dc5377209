      *> Card authorisation request and its response code.
       01  CARD-TRANSACTION.
           05  TXN-PAN             PIC X(16).
           05  TXN-AMOUNT          PIC S9(5)V99 COMP-3.
           05  TXN-MERCHANT-CAT    PIC 9(4).
               88  TXN-QUASI-CASH  VALUE 4829 6051 7995.
           05  TXN-COUNTRY         PIC XX.
           05  TXN-HOUR            PIC 99.
           05  TXN-ENTRY-MODE      PIC X.
               88  TXN-CHIP        VALUE 'C'.
               88  TXN-KEYED       VALUE 'K'.
           05  TXN-RESPONSE        PIC XX.
               88  TXN-APPROVED    VALUE '00'.
