       IDENTIFICATION DIVISION.
       PROGRAM-ID. INVREORD.
      * Suggests purchase orders for items that are running low.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT STOCK-IN ASSIGN TO STOCKIN FILE STATUS FS-STOCK.
           SELECT ORDERS-OUT ASSIGN TO ORDERS FILE STATUS FS-ORDER.
       DATA DIVISION.
       FILE SECTION.
       FD  STOCK-IN.
           COPY STOCKREC.
       FD  ORDERS-OUT.
       01  ORDER-LINE.
           05  ORD-SKU         PIC X(8).
           05  ORD-QUANTITY    PIC 9(7).
           05  ORD-VALUE       PIC 9(7)V99.
           05  ORD-REVIEW      PIC X.
       WORKING-STORAGE SECTION.
       01  FS-STOCK            PIC XX.
       01  FS-ORDER            PIC XX.
       01  WK-WEEK             PIC 9.
       01  WK-WEIGHTED         PIC 9(6).
       01  WK-DEMAND           PIC 9(4)V9.
       01  WK-REORDER-POINT    PIC 9(7).
       01  WK-SHORTFALL        PIC S9(7).
       01  WK-PACKS            PIC 9(7).
       01  WK-LOOSE            PIC 9(3).
       PROCEDURE DIVISION.
       100-RUN.
           OPEN INPUT STOCK-IN OUTPUT ORDERS-OUT
           PERFORM UNTIL FS-STOCK NOT = '00' OR FS-ORDER NOT = '00'
               READ STOCK-IN
                   NOT AT END PERFORM 200-REVIEW-ITEM
               END-READ
           END-PERFORM
           IF FS-STOCK NOT = '10' MOVE 8 TO RETURN-CODE END-IF
           CLOSE STOCK-IN ORDERS-OUT
           GOBACK.
       200-REVIEW-ITEM.
           PERFORM 300-FORECAST
           PERFORM 400-SHORTFALL
           IF WK-SHORTFALL > 0 AND NOT STK-OBSOLETE
               PERFORM 500-WHOLE-PACKS
               PERFORM 600-PRICE-ORDER
               WRITE ORDER-LINE
           END-IF.
      * Average six weeks of sales, weighting recent weeks most.
       300-FORECAST.
           INITIALIZE WK-WEIGHTED
           PERFORM VARYING WK-WEEK FROM 6 BY -1 UNTIL WK-WEEK = 0
               COMPUTE WK-WEIGHTED = WK-WEIGHTED
                   + WK-WEEK * STK-WEEK-SALES (WK-WEEK)
           END-PERFORM
           DIVIDE WK-WEIGHTED BY 21 GIVING WK-DEMAND ROUNDED.
      * Cover the lead time, plus two weeks for fast movers.
       400-SHORTFALL.
           COMPUTE WK-REORDER-POINT = WK-DEMAND * STK-LEAD-WEEKS
           IF STK-FAST-MOVER
               ADD WK-DEMAND WK-DEMAND TO WK-REORDER-POINT
           END-IF
           COMPUTE WK-SHORTFALL = WK-REORDER-POINT + STK-ALLOCATED
               - STK-ON-HAND - STK-ON-ORDER.
      * Round the shortfall up to a whole number of packs.
       500-WHOLE-PACKS.
           IF STK-PACK-SIZE = 0 MOVE 1 TO STK-PACK-SIZE END-IF
           DIVIDE WK-SHORTFALL BY STK-PACK-SIZE
               GIVING WK-PACKS REMAINDER WK-LOOSE
           IF WK-LOOSE > 0 ADD 1 TO WK-PACKS END-IF
           MULTIPLY WK-PACKS BY STK-PACK-SIZE GIVING ORD-QUANTITY.
       600-PRICE-ORDER.
           MOVE STK-SKU TO ORD-SKU
           MULTIPLY ORD-QUANTITY BY STK-UNIT-COST GIVING ORD-VALUE
               ON SIZE ERROR
                   MOVE ZERO TO ORD-VALUE
                   MOVE 'Y' TO ORD-REVIEW
               NOT ON SIZE ERROR
                   MOVE 'N' TO ORD-REVIEW
           END-MULTIPLY.
