      * ONE COLLECTION FROM ONE FARM VAT.  50 BYTES.
      * COPY WITH REPLACING ==:P:== BY YOUR PREFIX.
       01  :P:-REC.
           05  :P:-KEY.
               10  :P:-MEMBER      PIC 9(6).
               10  :P:-DATE        PIC 9(8).
               10  :P:-SEQ         PIC 9.
           05  :P:-ROUTE           PIC 9(3).
           05  :P:-LOAD            PIC 9(5).
           05  :P:-TIME            PIC 9(4).
           05  :P:-LITRES          PIC 9(5).
           05  :P:-TEMP            PIC S99V9.
           05  :P:-SOURCE          PIC X.
               88  :P:-METERED     VALUE 'M'.
               88  :P:-KEYED       VALUE 'K'.
           05  :P:-STATE           PIC X.
               88  :P:-GOOD        VALUE 'G'.
               88  :P:-WARM        VALUE 'W'.
               88  :P:-DUMPED      VALUE 'D'.
               88  :P:-PAID        VALUE 'P'.
           05  FILLER              PIC X(13).
